# `keyed` is as in counterfoil.yaml, with the default timeout.
adapters:
  keyed:
    effect: a keyed order
    http:
      url: "{{ env('DESTINATION') }}/keyed"
      headers: {Idempotency-Key: "{{ key }}"}
      json: "{{ input }}"
    reference: "{{ reply.json.id }}"
    idempotency: {holds_for: 24h}

workflows:
  keyed: {steps: {place: {adapter: keyed}}}
  items: {steps: {place: {for_each: "{{ input.lines }}", adapter: keyed}}}
  delay: {steps: {place: {delay: 90d, adapter: keyed}}}
  signal:
    one_at_a_time: "{{ input.customer }}"
    steps: {approval: {wait_for: {signal: approved, timeout: 90d}}}
  turn:
    one_at_a_time: "{{ input.customer }}"
    steps: {place: {adapter: keyed}}
