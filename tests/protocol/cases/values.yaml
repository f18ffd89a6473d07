numbers keep every digit in an input, a block and a result:
  - guard:
      workflow: charge
      id: $run
      input: &numbers
        safe: 9007199254740991
        unsafe: [9007199254740992, 9007199254740993, -123456789012345678901234567890]
        fractions: [0.1, 19.90, 0.30000000000000004, 1.234567890123456789, 9007199254740993.5]
        exponents: [1.0e-7, 1.0e+30, 1.0e+400, 1.0e-400]
        text: 'a "9007199254740993" \ 1.234567890123456789'
    block: [[echo, ch-1]]
    ran: {input: *numbers}
    gives: {result: *numbers}
  - get: {id: $run}
    gives: {document: {input: *numbers}}

a signal's data keeps every digit:
  - start: {workflow: order, id: $run}
  - signal: {id: $run, name: approved, data: {limit: 9007199254740993}}
  - signal: {id: $run, name: approved, data: {limit: 9007199254740992}}
    raises: {type: Refused, code: already_signalled}

names and text are only data:
  - guard:
      workflow: charge
      id: $run
      input: &odd
        __proto__: {admin: true, id: 9007199254740993}
        constructor: 1
        toJSON: x
        then: y
        "": "Zoë \U0001F600 \u2028 \n"
        empty: [null, {}, []]
    block: [[echo, "ch \U0001F600"]]
    ran: {input: *odd}
    gives: {result: *odd, reference: "ch \U0001F600"}

half of a surrogate pair in an input is refused:
  - guard: {workflow: charge, id: $run, input: {name: "a\ud800"}}
    raises: {type: Refused, status: 422, errors: {input.name: /surrogate/}}

a reason that cannot be stored is escaped:
  - guard: {workflow: charge, id: $run}
    block: [[rejected, "No \0 seats \ud800"]]
    raises: {type: Rejected, rejection: 'No \x00 seats \ud800'}

a result that cannot be stored does not cost the reference:
  - guard: {workflow: charge, id: $run}
    block: [[succeeded, ch-1, {name: "a\ud800"}]]
    gives: {reference: ch-1, result: null}
