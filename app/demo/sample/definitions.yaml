# The quick start's definitions. provider.py serves both endpoints, and loses every first reply.
adapters:
  # This endpoint promises nothing: a second request would be a second charge.
  charge:
    effect: a card charge
    if_duplicated: The customer pays twice.
    http:
      url: "{{ env('PROVIDER_URL') }}/charges"
      json: {order: "{{ run.id }}", cents: "{{ input.cents }}"}
    reference: "{{ reply.json.id }}"

  # This one answers a repeated key with the first charge.
  keyed-charge:
    effect: a card charge
    http:
      url: "{{ env('PROVIDER_URL') }}/keyed-charges"
      json: {order: "{{ run.id }}", cents: "{{ input.cents }}"}
      headers: {Idempotency-Key: "{{ key }}"}
    reference: "{{ reply.json.id }}"
    idempotency: {holds_for: 24h}

workflows:
  pay: {steps: {charge: {adapter: charge}}}
  pay-with-key: {steps: {charge: {adapter: keyed-charge}}}
