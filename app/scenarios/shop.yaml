# The only definitions that scenario mode ever loads. No name under .invalid resolves, and nothing
# here could send to one. Backoffs are long, so that a person has something left to decide.
adapters:
  hold-stock:
    effect: a stock hold
    if_duplicated: Stock that could be sold is held for nobody.
    http:
      url: https://warehouse.invalid/holds
      headers: {Request-Key: "{{ key }}"}
      json: "{{ input }}"
    timeout: 10s
    reference: "{{ reply.json.id }}"
    lookup:
      http: {url: https://warehouse.invalid/holds, query: {key: "{{ key }}"}}
      references: "{{ reply.json.ids }}"
      absent_after: 2m
    retry: {backoff: 10m, max_backoff: 1h}

  release-stock:
    effect: a stock release
    consequence: low
    http:
      url: https://warehouse.invalid/releases
      headers: {Idempotency-Key: "{{ key }}"}
      json: "{{ input }}"
    timeout: 10s
    reference: "{{ reply.json.id }}"
    idempotency: {holds_for: 24h}
    retry: {attempts: 3, backoff: 10m, max_backoff: 1h}

  charge:
    effect: a card charge
    if_duplicated: The customer pays twice.
    consequence: high
    http:
      url: https://payments.invalid/charges
      headers: {Idempotency-Key: "{{ key }}"}
      json: "{{ input }}"
    timeout: 10s
    reference: "{{ reply.json.id }}"
    rejected: "{{ reply.status == 422 }}"
    reason: "{{ reply.json.error }}"
    idempotency: {holds_for: 24h}
    retry: {attempts: 3, backoff: 10m, max_backoff: 1h}

  refund:
    effect: a refund
    if_duplicated: The customer is paid back twice.
    consequence: high
    http:
      url: https://payments.invalid/refunds
      headers: {Request-Key: "{{ key }}"}
      json: "{{ input }}"
    timeout: 10s
    reference: "{{ reply.json.id }}"
    lookup:
      http: {url: https://payments.invalid/refunds, query: {key: "{{ key }}"}}
      references: "{{ reply.json.ids }}"
      absent_after: 2m
    retry: {backoff: 10m, max_backoff: 1h}

  book-delivery:
    effect: a delivery booking
    if_duplicated: Two vans come for one parcel, and both are billed.
    http:
      url: https://courier.invalid/bookings
      headers: {Request-Key: "{{ key }}"}
      json: "{{ input }}"
    timeout: 10s
    reference: "{{ reply.json.id }}"
    rejected: "{{ reply.status == 422 }}"
    reason: "{{ reply.json.error }}"
    rate_limit: {holds: step}
    lookup:
      http: {url: https://courier.invalid/bookings, query: {key: "{{ key }}"}}
      references: "{{ reply.json.ids }}"
      absent_after: 2m
    retry: {backoff: 10m, max_backoff: 1h}

  cancel-delivery:
    effect: a delivery cancellation
    http:
      url: https://courier.invalid/cancellations
      headers: {Idempotency-Key: "{{ key }}"}
      json: "{{ input }}"
    timeout: 10s
    reference: "{{ reply.json.id }}"
    idempotency: {holds_for: 24h}

  # No key and no lookup: a lost reply leaves a question that only a person can answer.
  order-stock:
    effect: a purchase order
    if_duplicated: Two pallets arrive, and both are invoiced.
    consequence: high
    http: {url: https://supplier.invalid/purchases, json: "{{ input }}"}
    timeout: 10s
    reference: "{{ reply.json.id }}"
    statement:
      match: {input.for: Your order}
      reference: Number
      only: {Type: Purchase order}
      settles_within: 5m

  cancel-purchase:
    effect: a purchase cancellation
    http:
      url: https://supplier.invalid/returns
      headers: {Idempotency-Key: "{{ key }}"}
      json: "{{ input }}"
    timeout: 10s
    reference: "{{ reply.json.id }}"
    idempotency: {holds_for: 24h}

  render-invoice:
    effect: an invoice
    mode: compute
    consequence: low
    http: {url: https://renderer.invalid/documents, json: "{{ input }}"}
    timeout: 10s
    result: {document: "{{ reply.json.document }}"}
    retry: {attempts: 2, backoff: 1m}

  post-letter:
    effect: a letter
    if_duplicated: The customer gets two letters.
    http:
      url: https://printer.invalid/letters
      headers: {Idempotency-Key: "{{ key }}"}
      json: "{{ input }}"
    timeout: 10s
    reference: "{{ reply.json.id }}"
    idempotency: {holds_for: 24h}
    progress:
      http: {url: "https://printer.invalid/letters/{{ reference }}"}
      done: "{{ reply.json.state == 'done' }}"
      every: 5m

  send-message:
    effect: a message
    if_duplicated: Somebody is told twice.
    consequence: low
    http:
      url: https://messaging.invalid/messages
      headers: {Idempotency-Key: "{{ key }}"}
      json: "{{ input }}"
    timeout: 10s
    reference: "{{ reply.json.id }}"
    idempotency: {holds_for: 24h}
    retry: {attempts: 100, backoff: 5m, max_backoff: 5m}
    concurrency: 64
    breaker: false   # So that the busy worklist has its fifty scheduled retries.

workflows:
  order:
    outcome: "Deliver the {{ input.item }}"
    deadline: 72h
    input:
      type: object
      required: [item, cents, card, address]
      additionalProperties: false
      properties:
        item: {type: string, minLength: 1}
        cents: {type: integer, minimum: 1}
        card: {type: string, minLength: 1}
        address: {type: string, minLength: 1}
    steps:
      hold:
        adapter: hold-stock
        input: {for: "{{ run.id }}", item: "{{ input.item }}"}
        milestone: Stock held
        release: {adapter: release-stock, input: {for: "{{ run.id }}", undoes: "{{ reference }}"}}
      pay:
        adapter: charge
        input: {for: "{{ run.id }}", cents: "{{ input.cents }}", card: "{{ input.card }}"}
        revisable: [card]
        milestone: Payment taken
        withdraw:
          adapter: refund
          input: {for: "{{ run.id }}", undoes: "{{ reference }}"}
          limits: The card fee is not returned.
      deliver:
        adapter: book-delivery
        input: {for: "{{ run.id }}", address: "{{ input.address }}"}
        revisable: [address]
        milestone: Delivery booked
        withdraw:
          adapter: cancel-delivery
          input: {for: "{{ run.id }}", undoes: "{{ reference }}"}
          limits: The booking fee is not returned.

  hire:
    outcome: Hire out camping equipment
    on_rejected: withdraw
    input:
      type: object
      required: [equipment, address]
      additionalProperties: false
      properties:
        equipment: {type: array, minItems: 1, maxItems: 10, items: {type: string, minLength: 1}}
        address: {type: string, minLength: 1}
        invoice: {type: boolean}
    steps:
      reserve:
        for_each: "{{ input.equipment }}"
        adapter: hold-stock
        input: {for: "{{ run.id }}", item: "{{ item }}"}
        milestone: Equipment reserved
        withdraw: {adapter: release-stock, input: {for: "{{ run.id }}", undoes: "{{ reference }}"}}
      pay:
        adapter: charge
        input: {for: "{{ run.id }}", cents: 4500, card: sample-card}
        milestone: Payment taken
        withdraw:
          adapter: refund
          input: {for: "{{ run.id }}", undoes: "{{ reference }}"}
          limits: The card fee is not returned.
      invoice:
        when: "{{ input.get('invoice', false) }}"
        adapter: render-invoice
        input: {for: "{{ run.id }}", item: equipment}
      contract:
        wait_for: {signal: signed, timeout: 20h}
        milestone: Contract signed
      deliver:
        adapter: book-delivery
        input: {for: "{{ run.id }}", address: "{{ input.address }}"}
        milestone: Delivery booked
      remind:
        delay: 12h
        adapter: send-message
        input: {for: "{{ run.id }}", text: Please return the equipment on Monday.}
        milestone: Customer reminded

  restock:
    outcome: "Restock the {{ input.item }}"
    input: &item
      type: object
      required: [item]
      additionalProperties: false
      properties:
        item: {type: string, minLength: 1}
    steps:
      purchase: &purchase
        adapter: order-stock
        input: {for: "{{ run.id }}", item: "{{ input.item }}"}
        milestone: Stock ordered
        withdraw:
          adapter: cancel-purchase
          input: {for: "{{ run.id }}", undoes: "{{ reference }}"}
          limits: The supplier keeps a tenth of the price.
      tell:
        adapter: send-message
        input: {for: "{{ run.id }}", text: "Expect a pallet: {{ input.item }}."}
        milestone: Warehouse told

  special-order:
    outcome: "Order the {{ input.item }} specially"
    confirm_within: 15m
    input: *item
    steps:
      purchase: *purchase

  invoice:
    outcome: "Post an invoice for the {{ input.item }}"
    input: *item
    steps:
      render:
        adapter: render-invoice
        input: {for: "{{ run.id }}", item: "{{ input.item }}"}
        milestone: Invoice written
      post:
        adapter: post-letter
        input: {for: "{{ run.id }}", document: "{{ steps.render.result.document }}"}
        milestone: Invoice posted

  reminder:
    outcome: "Remind a customer of the {{ input.item }}"
    input: *item
    steps:
      tell:
        adapter: send-message
        input: {for: "{{ run.id }}", text: "Your {{ input.item }} is ready to collect."}
        milestone: Customer told

policy:
  large-charges: {adapter: charge, when: "{{ input.cents > 50000 }}", then: approval}
