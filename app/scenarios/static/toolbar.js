// Submits the toolbar's forms without leaving the page. The console then learns of the change by
// polling, as it would of a real one, and a screen reader hears the same announcements.

const { alpine, focus } = document.getElementById("scenario-script").dataset;
const UNANSWERED = "That did not work. Reset the scenario, or check that it is still being served.";
let isBusy = false;

async function send(form) {
  try {
    const reply = await fetch(form.action, {
      method: "POST",
      headers: { "X-CSRF-Token": document.body.dataset.csrf },
      body: new URLSearchParams(new FormData(form)),
    });
    return await reply.json();
  } catch {
    return { message: UNANSWERED };
  }
}

document.getElementById("scenario").addEventListener("submit", async (event) => {
  event.preventDefault();
  if (isBusy) return;
  isBusy = true;
  const { message, clock } = await send(event.target);
  isBusy = false;
  Object.assign(document.getElementById("scenario-said"), { textContent: message, hidden: false });
  if (clock) {
    const shown = { dateTime: clock.iso, textContent: clock.text };
    Object.assign(document.getElementById("scenario-clock"), shown);
  }
  (await import(focus)).announce(message);
  // Call tick() and not refresh(), so that a page whose updates are paused stays as it is.
  (await import(alpine)).default.$data(document.body).tick?.();
});
