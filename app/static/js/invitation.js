// Posts the secret in an invitation's fragment, which the browser itself sends to no server.

const form = document.getElementById("invitation");

function post() {
  const secret = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  form.elements.secret.value = secret;
  for (const name of ["password", "again"]) form.elements[name]?.remove();
  form.submit();
}

// A fragment that names an element is a link within the page, such as one of the error summary.
const hasSecret = () => location.hash.length > 1 && !document.getElementById(location.hash.slice(1));

// Another link that is pasted into this tab changes only the fragment.
addEventListener("hashchange", () => hasSecret() && post());
if (hasSecret()) post();
else document.getElementById("incomplete")?.removeAttribute("hidden");
