adapters:
  charge:
    external: {}
  keyed-charge:
    external: {}
    idempotency: {holds_for: 24h}
    retry: {backoff: 4m}
  book:
    http: &booking
      url: "{{ env('COURIER_URL') }}/bookings"
      headers: {Idempotency-Key: "{{ key }}"}
    reference: "{{ reply.json.id }}"
    retry: {backoff: 4m}
  keyed-book:
    http: *booking
    reference: "{{ reply.json.id }}"
    idempotency: {holds_for: 24h}
    retry: {backoff: 4m}
  slow-book:
    http: *booking
    reference: "{{ reply.json.id }}"
    rate: 1/h
    lookup:
      http: {url: "{{ env('COURIER_URL') }}/bookings", query: {key: "{{ key }}"}}
      references: "{{ reply.json.ids }}"
      absent_after: 1h
      attempts: 0
workflows:
  charge: {steps: {pay: {adapter: charge}}}
  keyed-charge: {steps: {pay: {adapter: keyed-charge}}}
  book: {steps: {deliver: {adapter: book}}}
  keyed-book: {steps: {deliver: {adapter: keyed-book}}}
  slow-book: {steps: {deliver: {adapter: slow-book}}}
  queued: {one_at_a_time: "{{ input.shelf }}", steps: {pay: {adapter: charge}}}
  later: {steps: {deliver: {adapter: book, delay: 2d}}}
