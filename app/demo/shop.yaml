# The sample shop. Each destination promises something else, so each recovers in its own way.
adapters:
  # Lookup: a repeat would hold the stock again, but a hold can be found by its key.
  hold-stock:
    effect: a stock hold
    if_duplicated: Stock that could be sold is held for nobody.
    http:
      url: "{{ env('DESTINATIONS_URL') }}/warehouse/holds"
      headers: {Request-Key: "{{ key }}"}
      json: "{{ input }}"
    timeout: 10s
    reference: "{{ reply.json.id }}"
    rejected: "{{ reply.status == 422 }}"
    reason: "{{ reply.json.error }}"
    lookup:
      http: {url: "{{ env('DESTINATIONS_URL') }}/warehouse/holds", query: {key: "{{ key }}"}}
      references: "{{ reply.json.ids }}"
      absent_after: 5s

  release-stock:
    effect: a stock release
    consequence: low
    http:
      url: "{{ env('DESTINATIONS_URL') }}/warehouse/releases"
      headers: {Idempotency-Key: "{{ key }}"}
      json: "{{ input }}"
    timeout: 10s
    reference: "{{ reply.json.id }}"
    idempotency: {holds_for: 24h}

  # Keyed: a repeat under the same key returns the first result.
  charge:
    effect: a card charge
    if_duplicated: The customer pays twice.
    consequence: high
    http:
      url: "{{ env('DESTINATIONS_URL') }}/payments/charges"
      headers: {Idempotency-Key: "{{ key }}"}
      json: "{{ input }}"
    timeout: 10s
    reference: "{{ reply.json.id }}"
    rejected: "{{ reply.status in [402, 422] }}"
    reason: "{{ reply.json.error }}"
    idempotency:
      holds_for: 24h
      replayed: "{{ reply.headers.get('Idempotent-Replayed') == 'true' }}"

  refund:
    effect: a refund
    if_duplicated: The customer is paid back twice.
    consequence: high
    http:
      url: "{{ env('DESTINATIONS_URL') }}/payments/refunds"
      headers: {Idempotency-Key: "{{ key }}"}
      json: "{{ input }}"
    timeout: 10s
    reference: "{{ reply.json.id }}"
    rejected: "{{ reply.status == 422 }}"
    reason: "{{ reply.json.error }}"
    idempotency:
      holds_for: 24h
      replayed: "{{ reply.headers.get('Idempotent-Replayed') == 'true' }}"

  # Opaque: a repeat books again, and there is no lookup. The courier only prints our key on its
  # statement, so a person settles a lost reply from that or from the courier's own page.
  book-delivery:
    effect: a delivery booking
    if_duplicated: Two vans come for one parcel, and both are billed.
    http:
      url: "{{ env('DESTINATIONS_URL') }}/courier/bookings"
      headers: {Request-Key: "{{ key }}"}
      json: "{{ input }}"
    timeout: 10s
    reference: "{{ reply.json.id }}"
    rejected: "{{ reply.status == 422 }}"
    reason: "{{ reply.json.error }}"
    rate_limit: {holds: step}
    breaker: false  # Only so that an outage leaves many doubts to practise on.
    inspect: "{{ env('DESTINATIONS_URL') }}/?order={{ run.id }}"
    statement:
      key: Your reference
      reference: Number
      only: {Type: Booking}
      settles_within: 2s

  cancel-delivery:
    effect: a delivery cancellation
    http:
      url: "{{ env('DESTINATIONS_URL') }}/courier/cancellations"
      headers: {Request-Key: "{{ key }}"}
      json: "{{ input }}"
    timeout: 10s
    reference: "{{ reply.json.id }}"
    rejected: "{{ reply.status == 422 }}"
    reason: "{{ reply.json.error }}"
    lookup:
      http: {url: "{{ env('DESTINATIONS_URL') }}/courier/cancellations", query: {key: "{{ key }}"}}
      references: "{{ reply.json.ids }}"
      absent_after: 5s
    retry: {backoff: 3s}  # Long enough to watch the withdrawal be in doubt.

  # Progress: a reply only means that the message is queued.
  send-message:
    effect: a confirmation message
    if_duplicated: The customer is told twice.
    consequence: low
    http:
      url: "{{ env('DESTINATIONS_URL') }}/messaging/messages"
      headers: {Idempotency-Key: "{{ key }}"}
      json: "{{ input }}"
    timeout: 10s
    reference: "{{ reply.json.id }}"
    idempotency: {holds_for: 24h}
    progress:
      http: {url: "{{ env('DESTINATIONS_URL') }}/messaging/messages/{{ reference }}"}
      done: "{{ reply.json.state == 'sent' }}"
      every: 2s

workflows:
  order:
    outcome: "Deliver the {{ input.item }} of {{ run.id }}"
    deadline: 4h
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
        input: {order: "{{ run.id }}", item: "{{ input.item }}"}
        milestone: Stock held
        release:
          adapter: release-stock
          input: {order: "{{ run.id }}", hold: "{{ reference }}"}
      pay:
        adapter: charge
        input: {order: "{{ run.id }}", cents: "{{ input.cents }}", card: "{{ input.card }}"}
        revisable: [card]
        milestone: Payment taken
        withdraw:
          adapter: refund
          input: {order: "{{ run.id }}", charge: "{{ reference }}"}
          limits: The card fee is not returned.
      deliver:
        adapter: book-delivery
        input: {order: "{{ run.id }}", address: "{{ input.address }}"}
        revisable: [address]
        milestone: Delivery booked
        withdraw:
          adapter: cancel-delivery
          input: {order: "{{ run.id }}", booking: "{{ reference }}"}
          limits: The booking fee is not returned.
      notify:
        adapter: send-message
        input: {order: "{{ run.id }}", text: "Your {{ input.item }} is on its way."}
        milestone: Customer told

  # It waits for a signal and for a delay, and undoes its own effects if a step is rejected.
  hire:
    outcome: "Hire out the equipment of {{ run.id }}"
    on_rejected: withdraw
    input:
      type: object
      required: [equipment, cents, card, address]
      additionalProperties: false
      properties:
        equipment: {type: array, minItems: 1, maxItems: 10, items: {type: string, minLength: 1}}
        cents: {type: integer, minimum: 1}
        card: {type: string, minLength: 1}
        address: {type: string, minLength: 1}
    steps:
      reserve:
        for_each: "{{ input.equipment }}"
        adapter: hold-stock
        input: {order: "{{ run.id }}", item: "{{ item }}"}
        milestone: Equipment reserved
        withdraw:
          adapter: release-stock
          input: {order: "{{ run.id }}", hold: "{{ reference }}"}
      pay:
        adapter: charge
        input: {order: "{{ run.id }}", cents: "{{ input.cents }}", card: "{{ input.card }}"}
        milestone: Payment taken
        withdraw:
          adapter: refund
          input: {order: "{{ run.id }}", charge: "{{ reference }}"}
          limits: The card fee is not returned.
      contract:
        wait_for: {signal: signed, timeout: 4h, from: initiator}
        milestone: Contract signed
      deliver:
        adapter: book-delivery
        input: {order: "{{ run.id }}", address: "{{ input.address }}"}
        milestone: Delivery booked
      remind:
        delay: 10s
        adapter: send-message
        input: {order: "{{ run.id }}", text: Please return the equipment on Monday.}
        milestone: Customer reminded

  parcel:
    outcome: "Send {{ run.id }}"
    input:
      type: object
      required: [address]
      additionalProperties: false
      properties:
        address: {type: string, minLength: 1}
    steps:
      deliver:
        adapter: book-delivery
        input: {order: "{{ run.id }}", address: "{{ input.address }}"}
        revisable: [address]
        milestone: Delivery booked

policy:
  large-charges: {adapter: charge, when: "{{ input.cents > 50000 }}", then: approval}
