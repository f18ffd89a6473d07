succeeded takes an integer as a reference:
  - guard: {workflow: charge, id: $run}
    block: [[succeeded, 9007199254740993]]
    report: {outcome: succeeded}
    gives: {reference: "9007199254740993", result: null}

rejected ends the block:
  - guard: {workflow: charge, id: $run}
    block: [[rejected, card_declined], [raise, The block went on.]]
    report: {outcome: rejected, reason: card_declined}
    raises: {type: Rejected, rejection: card_declined}
  - step: {state: rejected}

rate_limited takes seconds:
  - guard: {workflow: charge, id: $run}
    block: [[rate_limited, 7250.5], [raise, The block went on.]]
    report: {outcome: rate_limited}
    raises: {type: WaitUntil, state: rate_limited, seconds: /^72\d\d\b/}

rate_limited takes a header:
  - guard: {workflow: charge, id: $run}
    block: [[rate_limited, "Fri, 01 Jan 2100 00:00:00 GMT"]]
    raises: {type: WaitUntil, until: "/^2100-01-01T00:00:00/"}

rate_limited needs no time:
  - guard: {workflow: charge, id: $run}
    block: [[rate_limited]]
    report: {retry_after: null}
    raises: {type: WaitUntil, state: rate_limited}

not_sent ends the block and leaves no doubt:
  - guard: {workflow: charge, id: $run}
    block: [[not_sent, Connection refused.], [raise, The block went on.]]
    report: {outcome: not_sent, reason: Connection refused.}
    raises: {type: WaitUntil, in_doubt: false}
  - step: {state: retryable, error: job_sent_nothing}

unknown ends the block and leaves a doubt:
  - guard: {workflow: charge, id: $run}
    block: [[unknown, HTTP 500], [raise, The block went on.]]
    report: {outcome: unclear, reason: HTTP 500}
    raises: {type: OutcomeUnknown, in_doubt: true}
  - step: {state: unknown, error: job_unsure}

a block that says nothing leaves a doubt:
  - guard: {workflow: brief, id: $run}
    block: []
    report: {outcome: unclear, reason: The block ended without saying.}
    raises: {type: OutcomeUnknown}

the job's own error passes through, and only its type is kept:
  - guard: {workflow: charge, id: $run}
    block: [[raise, sesame]]
    report: {outcome: unclear, reason: The block raised JobError.}
    raises: {type: JobError, message: sesame}
  - {step: {state: unknown}, never_holds: sesame}

a success counts although the job then fails:
  - guard: {workflow: charge, id: $run}
    block: [[succeeded, ch-1], [raise, sesame]]
    raises: {type: JobError}
  - step: {state: resolved, references: [ch-1]}

a block reports once:
  - guard: {workflow: charge, id: $run}
    block: [[succeeded, ch-1], [not_sent, No.]]
    raises: {type: misuse, message: /Report it once/}
    sends: [ask, report]
  - step: {state: resolved, references: [ch-1]}

what is no reference leaves a doubt:
  - guard: {workflow: charge, id: $run}
    block: [[succeeded, null]]
    raises: &no_reference {type: misuse, message: /^A reference is/}
  - step: {state: unknown}
  - {guard: {workflow: charge, id: $run-2}, block: [[succeeded, " "]], raises: *no_reference}
  - {guard: {workflow: charge, id: $run-3}, block: [[succeeded, true]], raises: *no_reference}
  - {guard: {workflow: charge, id: $run-4}, block: [[succeeded, 1.5]], raises: *no_reference}
  - {guard: {workflow: charge, id: $run-5}, block: [[succeeded, {id: 1}]], raises: *no_reference}

a block that outlasts its timeout says so, and its late report counts:
  - guard: {workflow: brief, id: $run}
    block: [[hold], [succeeded, ch-1]]
    meanwhile:
      - overruns: 1
      - step: {state: unknown}
    gives: {state: resolved, is_new: true}

notices go on as each answer says, outlast a failure, and end with the block:
  - fault: {on: ask, change: {call: {notice_in: 0}}}
  - fault: {on: overrun, intercept: {status: 500, body: {code: execution_failed}}}
  - fault: {on: overrun, times: always, delay: 0.15, change: {notice_in: 0.01}}
  - guard: {workflow: charge, id: $run}
    block: [[hold], [succeeded, ch-1]]
    meanwhile: [overruns: 3]
  - no_overruns_for: 0.7
