// The CommonJS half of the application in consumer.mts.

import client = require("counterfoil-client");

export function makeDoubt(): Promise<client.Receipt> {
  const guard = new client.Counterfoil().guard("charge", { id: "consumer-in-doubt" });
  return guard.run((call) => call.unknown("HTTP 500"));
}

export function isDoubt(error: unknown): boolean {
  return error instanceof client.OutcomeUnknown && error.inDoubt;
}
