adapters:
  # The shop makes this call itself. Its provider has no idempotency keys and no lookup.
  charge:
    effect: a card charge
    if_duplicated: The customer pays twice.
    external: {}
    timeout: 10s
  # Counterfoil's worker makes this one.
  reserve:
    effect: a warehouse reservation
    http:
      url: "{{ env('WAREHOUSE_URL') }}/reservations"
      headers: {Idempotency-Key: "{{ key }}"}
      json: {order: "{{ input.order }}", product: "{{ input.product }}"}
    reference: "{{ reply.json.id }}"
    idempotency: {holds_for: 24h}

workflows:
  payment:
    steps:
      charge: {adapter: charge}
  order:
    steps:
      reserve: {adapter: reserve}
