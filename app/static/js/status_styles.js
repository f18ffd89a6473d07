// Chooses the icon and the colour that are shown beside a state.

const STYLES = {
  pending: "pending",
  rejected: "rejected",
  unknown: "unknown",
  policy_blocked: "blocked",
  duplicated: "doubled",
  compensation_incomplete: "undoing",
  verified_success: "verified",
  idempotent_retry: "verified",
  manual_receipt: "verified",
  duplicate_repaired: "verified",
  verified_absence: "ended",
  counteracted: "ended",
  skipped: "ended",
  not_needed: "ended",
  repeated: "ended",
  accepted_uncertainty: "risk",
  waived: "risk",
};

export function stepStyle(step) {
  const found = STYLES[step.ending ?? step.state] ?? "waiting";
  return found === "verified" && step.error?.startsWith("partly_") ? "risk" : found;
}

export function runStyle(run) {
  if (run.plain.warning) return "unknown";
  if (run.plain.must_act) return "blocked";
  if (run.fulfilled) return "verified";
  return run.state === "open" ? "waiting" : "ended";
}
