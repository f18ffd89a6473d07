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

an error after a swallowed not_sent leaves a doubt, and the next delivery sends nothing:
  - guard: {workflow: charge, id: $run}
    block: [[swallow, not_sent, Connection refused.], [raise, The second request timed out.]]
    report: {outcome: unclear, reason: /`not_sent`.*did not end it/}
    raises: {type: JobError}
  - guard: {workflow: charge, id: $run}
    raises: {type: OutcomeUnknown}

an error after a swallowed rate limit leaves a doubt:
  - guard: {workflow: charge, id: $run}
    block: [[swallow, rate_limited, 1], [raise, The second request timed out.]]
    report: {outcome: unclear}
    raises: {type: JobError}
  - step: {state: unknown}

an error after a swallowed rejection leaves a doubt:
  - guard: {workflow: charge, id: $run}
    block: [[swallow, rejected, card_declined], [raise, The second request timed out.]]
    report: {outcome: unclear}
    raises: {type: JobError}
  - step: {state: unknown}

a third report does not hide the reference of the second:
  - guard: {workflow: charge, id: $run}
    block: [[swallow, not_sent, Refused.], [swallow, succeeded, ch-1], [not_sent, Refused.]]
    report: {outcome: unclear, reason: /succeeded as ch-1/}
    raises: {type: misuse}

a second success gives the caller its reference:
  - guard: {workflow: charge, id: $run}
    block: [[succeeded, ch-1], [succeeded, ch-2]]
    report: {outcome: succeeded, reference: ch-1}
    raises: {type: misuse, message: /also succeeded as ch-2/}
