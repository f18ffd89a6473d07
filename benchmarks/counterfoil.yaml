# The contracts of destination.py. Whatever is not set here is at its default.
adapters:
  keyed:
    effect: a keyed order
    http:
      url: "{{ env('DESTINATION') }}/keyed"
      headers: {Idempotency-Key: "{{ key }}"}
      json: "{{ input }}"
    timeout: 1s
    reference: "{{ reply.json.id }}"
    rejected: "{{ reply.status == 422 }}"
    reason: "{{ reply.json.error }}"
    rate_limit: {holds: step}
    idempotency: {holds_for: 24h}
    retry: {attempts: 6}

  queryable:
    effect: a queryable order
    consequence: low
    http:
      url: "{{ env('DESTINATION') }}/queryable"
      headers: {Idempotency-Key: "{{ key }}"}
      json: "{{ input }}"
    timeout: 1s
    reference: "{{ reply.json.id }}"
    rejected: "{{ reply.status == 422 }}"
    reason: "{{ reply.json.error }}"
    rate_limit: {holds: step}
    lookup:
      http: {url: "{{ env('DESTINATION') }}/queryable", query: {key: "{{ key }}"}}
      references: "{{ reply.json.ids }}"
      absent_after: 1s
    retry: {attempts: 6}

  opaque:
    effect: an opaque order
    if_duplicated: The order is placed twice.
    consequence: high
    http:
      url: "{{ env('DESTINATION') }}/opaque"
      headers: {Idempotency-Key: "{{ key }}"}
      json: "{{ input }}"
    timeout: 1s
    reference: "{{ reply.json.id }}"
    rejected: "{{ reply.status == 422 }}"
    reason: "{{ reply.json.error }}"
    rate_limit: {holds: step}
    retry: {attempts: 6}

  slow:
    effect: a slow order
    http:
      url: "{{ env('DESTINATION') }}/slow"
      headers: {Idempotency-Key: "{{ key }}"}
      json: "{{ input }}"
    reference: "{{ reply.json.id }}"
    idempotency: {holds_for: 24h}
    concurrency: 200

  guarded:
    effect: a guarded order
    external: {}
    idempotency: {holds_for: 24h}

workflows:
  guarded: {steps: {place: {adapter: guarded}}}
  keyed: {steps: {place: {adapter: keyed}}}
  queryable: {steps: {place: {adapter: queryable}}}
  opaque: {deadline: 30d, steps: {place: {adapter: opaque}}}
  slow: {steps: {place: {adapter: slow}}}
