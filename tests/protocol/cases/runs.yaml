a start gives the run, and a repeat gives the same run:
  - start: {workflow: charge, id: $run, input: {amount: 5}, batch: march, test: true}
    gives:
      id: $run
      workflow: charge
      state: open
      fulfilled: false
      text: /\w/
      awaited_signals: []
      document: {input: {amount: 5}, batch: march, test: true}
    sends: [start]
    headers: {traceparent: null, content-type: application/json}
  - start: {workflow: charge, id: $run, input: {amount: 5}, batch: april, test: true}
    gives: {id: $run, document: {batch: march}}
  - get: {id: $run}
    gives: {id: $run, document: {input: {amount: 5}}}

a run is by default no test, and has an empty input:
  - start: {workflow: charge, id: $run}
    gives: {document: {input: {}, test: false, batch: null}}

a workflow can make the id:
  - start: {workflow: numbered, input: {order: $run}}
    gives: {id: $run}

an id may hold a colon and dots:
  - start: {workflow: charge, id: "$run:a..b"}
  - get: {id: "$run:a..b"}
    gives: {id: "$run:a..b"}

the same id with another input is refused:
  - start: {workflow: charge, id: $run, input: {amount: 5}}
  - start: {workflow: charge, id: $run, input: {amount: 6}}
    raises: {type: Refused, status: 409, code: id_in_use, message: /$run/}

an invalid start names the field:
  - start: {workflow: charge}
    raises: {type: Refused, status: 422, code: invalid, errors: {id: /Give an id/}}

a wrong token or role is refused:
  - start: {workflow: charge, id: $run}
    client: {token: not-a-token}
    raises: {type: Refused, status: 401, code: unauthorized}
  - start: {workflow: charge, id: $run}
    client: {role: viewer}
    raises: {type: Refused, status: 403, code: forbidden}

a token that no header can hold is not sent or shown:
  - get: {id: $run}
    client: {token: "sesame\nmore"}
    raises: {type: misuse, message: The token contains an invalid character.}
    sends: []

an id stays one segment of the path:
  - start: {workflow: order, id: $run}
  - get: {id: $run-missing}
    raises: &missing {type: Refused, status: 404, code: not_found}
  - {get: {id: "$run?brief=true"}, raises: *missing}
  - {get: {id: "$run#x"}, raises: *missing}
  - {get: {id: "x/../$run"}, raises: *missing}
  - {get: {id: ".."}, raises: *missing}
  - {get: {id: "."}, raises: *missing}
  - {get: {id: "%2e%2e"}, raises: *missing}
  - {get: {id: ""}, raises: *missing}
  - {signal: {id: $run, name: ".."}, raises: *missing}

a wait ends at a signal, and again when the run has closed:
  - start: {workflow: order, id: $run}
  - wait: {id: $run}
    gives: {state: open, moving: false, fulfilled: false, awaited_signals: [approved]}
  - signal: {id: $run, name: approved, data: {limit: 500}, signal_id: ticket-1}
    sends: [signal]
  - wait: {id: $run, timeout: 60}
    gives: {state: closed, fulfilled: true, awaited_signals: []}
  - step: {name: approval, references: [ticket-1]}

a wait asks until the run stops moving:
  - start: {workflow: order, id: $run}
  - fault: {on: get, times: 2, change: {moving: true}}
  - wait: {id: $run}
    gives: {moving: false}

a wait can run out:
  - start: {workflow: delayed, id: $run}
  - wait: {id: $run, timeout: 0.1}
    raises: {type: StillMoving, message: /^Run $run is still in progress/}
  - wait: {id: $run, timeout: 0}
    raises: {type: StillMoving}

a step takes one signal:
  - start: {workflow: order, id: $run}
  - signal: {id: $run, name: approved}
  - signal: {id: $run, name: approved}
    gives: {fulfilled: true}
  - signal: {id: $run, name: approved, data: {limit: 1}}
    raises: {type: Refused, status: 409, code: already_signalled}

a traceparent goes with a start and with a guard:
  - start: {workflow: charge, id: $run, traceparent: &trace 00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01}
    headers: {traceparent: *trace}
  - guard_step: {id: $run, traceparent: *trace}
    block: [[succeeded, ch-1]]
    headers: {traceparent: *trace}
  - guard: {workflow: charge, id: $run, traceparent: *trace}
    headers: {traceparent: *trace}

a malformed traceparent is left out:
  - start: {workflow: charge, id: $run, traceparent: "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01\n"}
    headers: {traceparent: null}
