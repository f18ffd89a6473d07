a block that swallows its ending leaves a doubt:
  - guard: {workflow: charge, id: $run}
    block: [[swallow, not_sent, Connection refused.]]
    report: {outcome: unclear}
    raises: {type: OutcomeUnknown}

a second request after a swallowed ending is not hidden by the first report:
  - guard: {workflow: charge, id: $run}
    block: [[swallow, rate_limited, 1], [succeeded, ch-1]]
    report: {outcome: unclear, reason: /succeeded as ch-1/}
    raises: {type: misuse, message: /Report it once/}
  - step: {state: unknown}
