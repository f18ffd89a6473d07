send runs the block, and done gives the stored receipt:
  - guard: {workflow: charge, id: $run, input: {amount: 5}}
    client: {role: initiator}
    block: [[succeeded, ch-1, {fee: 1}]]
    answer: {verdict: send}
    ran: {key: /^$run\.pay-v1\./, key_uuid: "/^[0-9a-f-]{36}$/", input: {amount: 5}, timeout: 600, attempt: 1}
    gives: {run: $run, step: pay, reference: ch-1, references: [ch-1], result: {fee: 1}, state: resolved, is_new: true}
    sends: [ask, report]
  - guard: {workflow: charge, id: $run, input: {amount: 5}}
    client: {role: initiator}
    answer: {verdict: done}
    gives: {reference: ch-1, result: {fee: 1}, is_new: false}
    sends: [ask]
  - step: {state: resolved, attempt_count: 1}

wait is the answer while another delivery sends:
  - guard: {workflow: charge, id: $run}
    block: [[hold], [succeeded, ch-1]]
    meanwhile:
      - guard: {workflow: charge, id: $run}
        answer: {verdict: wait}
        raises:
          type: WaitUntil
          run: $run
          step: pay
          key: /^$run\.pay-v1\./
          state: running
          reason: in_flight
          seconds: /^[56]\d\d\b/
          until: /^\d{4}-\d\d-\d\dT/
          message: "/^$run\\/pay: /"
    gives: {is_new: true}

unknown stays until a person settles it:
  - guard: {workflow: charge, id: $run}
    block: [[unknown, HTTP 500]]
    raises: {type: OutcomeUnknown}
  - guard: {workflow: charge, id: $run}
    answer: {verdict: unknown}
    raises: {type: OutcomeUnknown, state: unknown, in_doubt: true}

a doubt is repeated under the same key where that is safe:
  - guard: {workflow: keyed, id: $run}
    block: [[raise, Timed out.]]
    raises: {type: JobError}
  - pause: 0.05
  - guard: {workflow: keyed, id: $run}
    block: [[succeeded, ch-1]]
    ran: {attempt: 2, key: /^$run\.pay-v1\./}
  - step: {ending: idempotent_retry}

rejected is final:
  - guard: {workflow: charge, id: $run}
    block: [[rejected, card_declined]]
    raises: {type: Rejected}
  - guard: {workflow: charge, id: $run}
    answer: {verdict: rejected}
    raises: {type: Rejected, rejection: card_declined, state: rejected, in_doubt: false}

blocked lasts until a person approves:
  - guard: {workflow: charge, id: $run, input: {large: true}}
    answer: {verdict: blocked}
    raises: {type: Blocked, reason: needs_approval, in_doubt: false}
    sends: [ask]
  - {act: approve, on: $run/pay, reason: A known customer.}
  - guard_step: {id: $run}
    block: [[succeeded, ch-1]]

ended follows a stop:
  - start: {workflow: charge, id: $run}
  - act: stop
  - guard_step: {id: $run}
    answer: {verdict: ended}
    raises: {type: Ended, state: resolved, in_doubt: false}

spent is handed back, and the block does not run:
  - fault: {on: ask, delay: 4.1, lose: reply}
  - guard: {workflow: brief, id: $run}
    answer: {verdict: spent}
    raises: {type: WaitUntil}
    sends: [ask, report]
    report: {outcome: not_sent, withheld: true}
  - step: {error: withheld}

a verdict that the client does not know runs nothing:
  - fault: {on: ask, change: {verdict: constructor}}
  - guard: {workflow: charge, id: $run}
    raises: {type: Verdict, run: $run}

one of several steps is named:
  - guard: {workflow: two, id: $run}
    raises: {type: Refused, status: 422, errors: {step: /Name one/}}
    sends: [ask]
  - guard: {workflow: two, id: $run, step: hold}
    block: [[succeeded, h-1]]
    gives: {step: hold}
  - guard_step: {id: $run, step: pay}
    block: [[succeeded, ch-1]]
    gives: {step: pay}

a guard reports under the id that the workflow made:
  - guard: {workflow: numbered, input: {order: $run}, test: true}
    block: [[succeeded, ch-1]]
    report: {run: $run}
  - get: {id: $run}
    gives: {fulfilled: true, document: {test: true}}

a guard with another input is refused:
  - start: {workflow: charge, id: $run, input: {amount: 5}}
  - guard: {workflow: charge, id: $run, input: {amount: 6}}
    raises: {type: Refused, status: 409, code: id_in_use}
    sends: [ask]
