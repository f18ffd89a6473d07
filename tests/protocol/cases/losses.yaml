a start is sent again until an answer comes:
  - fault: {on: start, lose: request}
  - fault: {on: start, lose: reply}
  - fault: {on: start, lose: half of the reply}
  - start: {workflow: charge, id: $run}
    gives: {id: $run}
    sends: [start]

a temporary status is no answer:
  - fault: {on: start, intercept: {status: 408}}
  - fault: {on: start, intercept: {status: 429, body: {}}}
  - fault: {on: start, intercept: {status: 503, body: {code: store_unavailable}}}
  - start: {workflow: charge, id: $run}
  - fault: {on: get, intercept: {status: 502, body: {}}}
  - fault: {on: get, intercept: {status: 504, body: {}}}
  - fault: {on: get, intercept: {status: 500, body: <h1>Error</h1>}}
  - get: {id: $run}
    gives: {id: $run}

an error of Counterfoil's own is not sent again:
  - fault: {on: start, intercept: {status: 500, body: {code: execution_failed, detail: It broke.}}}
  - start: {workflow: charge, id: $run}
    raises: {type: Refused, status: 500, code: execution_failed, message: It broke.}

a start gives up:
  - fault: {on: start, times: always, lose: request}
  - start: {workflow: charge, id: $run}
    client: {patience: 0.2}
    raises: {type: Unreachable, message: /^No answer came from http/}

a signal is sent again under the same id:
  - start: {workflow: order, id: $run}
  - fault: {on: signal, lose: reply}
  - signal: {id: $run, name: approved}
    gives: {fulfilled: true}
    sends: [signal]

no redirect is followed:
  - fault: {on: start, intercept: {status: 307, location: /elsewhere}}
  - start: {workflow: charge, id: $run}
    raises: {type: Refused, status: 307}
    sends: [start]
  - fault: {on: get, intercept: {status: 302, location: /elsewhere}}
  - get: {id: $run}
    raises: {type: Refused, status: 302}
    sends: [get]

a page is not an answer:
  - fault: {on: get, intercept: {status: 200, body: <h1>Sign in</h1>}}
  - get: {id: $run}
    raises: {type: Refused, code: "", message: /does not seem to be Counterfoil/}

the block runs once although both answers are lost:
  - fault: {on: ask, lose: reply}
  - fault: {on: report, lose: reply}
  - guard: {workflow: charge, id: $run}
    block: [[succeeded, ch-1]]
    gives: {reference: ch-1, is_new: true}
    sends: [ask, report]
  - step: {state: resolved, attempt_count: 1}

a guard without an answer hands its attempt back:
  - fault: {on: ask, times: always, lose: reply}
  - guard: {workflow: charge, id: $run}
    client: {patience: 0.2}
    raises: {type: Unreachable}
    sends: [ask, report]
    report: {outcome: not_sent, withheld: true}
  - step: {state: retryable, error: withheld}

it does so by the input where the workflow makes the id:
  - fault: {on: ask, times: always, lose: reply}
  - guard: {workflow: numbered, input: {order: $run}}
    client: {patience: 0.2}
    raises: {type: Unreachable}
    report: {workflow: numbered, input: {order: $run}, withheld: true}
  - step: {state: retryable, error: withheld}

a guard whose request never arrived starts nothing:
  - fault: {on: ask, times: always, lose: request}
  - guard: {workflow: charge, id: $run}
    client: {patience: 0.2}
    raises: {type: Unreachable}
  - get: {id: $run}
    raises: {type: Refused, status: 404}

an answer that comes after send_within is handed back:
  - fault: {on: ask, delay: 0.3, change: {call: {send_within: 0.2}}}
  - guard: {workflow: charge, id: $run}
    raises: {type: WaitUntil, in_doubt: false}
    report: {outcome: not_sent, withheld: true}
  - step: {state: retryable, error: withheld}

send_within counts from the first request:
  - fault: {on: ask, delay: 0.3, lose: reply}
  - fault: {on: ask, change: {call: {send_within: 0.2}}}
  - guard: {workflow: charge, id: $run}
    raises: {type: WaitUntil}
    report: {withheld: true}

a success that is not acknowledged names its reference:
  - fault: {on: report, times: always, lose: request}
  - guard: {workflow: charge, id: $run}
    client: {patience: 0.2}
    block: [[succeeded, ch-1]]
    raises: {type: NotRecorded, reference: ch-1, message: "/succeeded as ch-1, which may not be recorded/"}
  - end_faults: report
  - guard: {workflow: charge, id: $run}
    raises: {type: WaitUntil, reason: in_flight}

a report that is refused is not recorded:
  - fault: {on: report, intercept: {status: 401, body: {code: unauthorized}}}
  - guard: {workflow: charge, id: $run}
    block: [[rejected, card_declined]]
    raises: {type: NotRecorded, reference: null, message: /`rejected`/}

the job's own error passes through a report that is not recorded:
  - fault: {on: report, times: always, lose: request}
  - guard: {workflow: charge, id: $run}
    client: {patience: 0.2}
    block: [[raise, sesame]]
    raises: {type: JobError, message: sesame}
