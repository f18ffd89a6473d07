# The workflows that the cases use. The cases share one server, so none may hold up an adapter.
adapters:
  charge:
    effect: a card charge
    external: {}
    timeout: 10m
    rate_limit: {holds: step}
    retry: {backoff: 1h, max_backoff: 1h}
  brief: {effect: a card charge, external: {}, timeout: 1ms}
  keyed:
    effect: a card charge
    external: {}
    timeout: 10m
    idempotency: {holds_for: 24h}
    retry: {backoff: 1ms}
policy:
  large: {adapter: charge, when: "{{ input.get('large', false) }}", then: approval}
workflows:
  charge: {steps: {pay: {adapter: charge}}}
  brief: {steps: {pay: {adapter: brief}}}
  keyed: {steps: {pay: {adapter: keyed}}}
  numbered:
    id: "{{ input.order }}"
    steps: {pay: {adapter: charge}}
  two: {steps: {hold: {adapter: charge}, pay: {adapter: charge}}}
  order: {steps: {approval: {wait_for: {signal: approved}}}}
  delayed: {steps: {pay: {adapter: charge, delay: 1h}}}
