other JSON is not a run:
  - fault: {on: start, replace: {status: 200, body: {ok: true}}}
  - start: {workflow: charge, id: $run}
    raises: &foreign {type: Refused, code: "", message: /does not seem to be Counterfoil/}

an id with slashes reaches no other route:
  - start: {workflow: charge, id: $run}
  - get: {id: $run/steps/pay}
    raises: {type: Refused, status: 404, code: not_found}

a guard whose answer is not JSON hands its attempt back:
  - fault: {on: ask, replace: {status: 200, body: '{"verdict": "send", "ru'}}
  - guard: {workflow: charge, id: $run}
    raises: *foreign
  - step: {state: retryable, error: withheld}

a guard whose answer is other JSON hands its attempt back:
  - fault: {on: ask, replace: {status: 200, body: {ok: true}}}
  - guard: {workflow: charge, id: $run}
    raises: *foreign
  - step: {state: retryable, error: withheld}

a guard whose answer is a gateway's error hands its attempt back:
  - fault: {on: ask, replace: {status: 500, body: {message: Internal server error}}}
  - guard: {workflow: charge, id: $run}
    raises: {type: Refused, status: 500}
  - step: {state: retryable, error: withheld}

send without its limit runs nothing:
  - fault: {on: ask, change: {call: {send_within: null}}}
  - guard: {workflow: charge, id: $run}
    raises: *foreign
  - step: {state: retryable, error: withheld}

spent runs nothing, whatever else the answer holds:
  - fault: {on: ask, change: {verdict: spent}}
  - guard: {workflow: charge, id: $run}
    raises: {type: WaitUntil}
    report: {withheld: true}

other JSON does not acknowledge a report:
  - fault: {on: report, intercept: {status: 200, body: {ok: true}}}
  - guard: {workflow: charge, id: $run}
    block: [[succeeded, ch-1]]
    raises: {type: NotRecorded, reference: ch-1}

other JSON does not replace the job's own error:
  - fault: {on: report, intercept: {status: 200, body: {ok: true}}}
  - guard: {workflow: charge, id: $run}
    block: [[raise, sesame]]
    raises: {type: JobError}

notices outlast an answer that is other JSON:
  - fault: {on: ask, change: {call: {notice_in: 0}}}
  - fault: {on: overrun, intercept: {status: 200, body: {ok: true}}}
  - guard: {workflow: charge, id: $run}
    block: [[hold], [succeeded, ch-1]]
    meanwhile: [overruns: 1]
