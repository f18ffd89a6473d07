adapters:
  # The warehouse answers a repeated key with its first reply, so a write in doubt is repeated.
  reserve: &warehouse
    effect: a stock reservation
    http: &request
      url: "{{ env('SHOP_URL') }}/reserve"
      headers: {Idempotency-Key: "{{ key }}"}
      json: "{{ input }}"
    reference: "{{ reply.json.id }}"
    idempotency: {holds_for: 24h}
  unreserve:
    <<: *warehouse
    effect: a return to stock
    http: {<<: *request, url: "{{ env('SHOP_URL') }}/unreserve"}
  wrap:
    <<: *warehouse
    effect: a gift wrap
    http: {<<: *request, url: "{{ env('SHOP_URL') }}/wrap"}

  # The card processor would charge a repeat again, so a write in doubt is looked up.
  charge:
    effect: a card charge
    if_duplicated: The customer pays twice.
    consequence: high
    http: {<<: *request, url: "{{ env('SHOP_URL') }}/charge"}
    reference: "{{ reply.json.id }}"
    rejected: "{{ reply.status == 402 }}"
    reason: "{{ reply.json.error }}"
    lookup:
      http: {url: "{{ env('SHOP_URL') }}/charge", query: {key: "{{ key }}"}}
      references: "{{ reply.json.ids }}"
      absent_after: 1m

  # The mail service promises nothing, so a write in doubt would wait for a person.
  mail:
    effect: a follow-up email
    http: {<<: *request, url: "{{ env('SHOP_URL') }}/mail"}
    reference: "{{ reply.json.id }}"

workflows:
  order:
    outcome: "Fulfil order {{ input.number }}"
    id: "order-{{ input.number }}"
    one_at_a_time: "{{ input.customer }}"
    on_rejected: withdraw
    input:
      type: object
      required: [number, customer, card, lines]
      properties:
        number: {type: integer}
        customer: {type: string}
        card: {type: string}
        gift: {type: boolean}
        lines:
          type: array
          minItems: 1
          items:
            type: object
            required: [sku, price]
            properties: {sku: {type: string}, price: {type: number, exclusiveMinimum: 0}}
    steps:
      reserve:
        for_each: "{{ input.lines }}"
        adapter: reserve
        input: {order: "{{ run.id }}", sku: "{{ item.sku }}"}
        withdraw:
          adapter: unreserve
          input: {order: "{{ run.id }}", sku: "{{ item.sku }}", reservation: "{{ reference }}"}
      wrap:
        when: "{{ input.get('gift', false) }}"
        adapter: wrap
        input: {order: "{{ run.id }}"}
      approval:
        wait_for: {signal: approved, timeout: 7d}
      pay:
        adapter: charge
        milestone: Payment taken
        input:
          order: "{{ run.id }}"
          card: "{{ input.card }}"
          amount: "{{ input.lines | map(attribute='price') | sum }}"
      follow-up:
        delay: 2s  # A real shop would wait 3d.
        adapter: mail
        input: {order: "{{ run.id }}", to: "{{ input.customer }}"}
