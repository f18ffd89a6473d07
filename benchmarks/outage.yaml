# The contracts for the outage part. No retry, timeout or concurrency setting is changed.
adapters:
  opaque:
    http:
      url: "{{ env('DESTINATION') }}/opaque"
      headers: {Idempotency-Key: "{{ key }}"}
      json: "{{ input }}"
    reference: "{{ reply.json.id }}"

  keyed:
    http:
      url: "{{ env('DESTINATION') }}/keyed"
      headers: {Idempotency-Key: "{{ key }}"}
      json: "{{ input }}"
    reference: "{{ reply.json.id }}"
    idempotency: {holds_for: 24h}

  queryable:
    http:
      url: "{{ env('DESTINATION') }}/queryable"
      headers: {Idempotency-Key: "{{ key }}"}
      json: "{{ input }}"
    reference: "{{ reply.json.id }}"
    lookup:
      http: {url: "{{ env('DESTINATION') }}/queryable", query: {key: "{{ key }}"}}
      references: "{{ reply.json.ids }}"
      absent_after: 1s

  unreachable:
    http:
      url: "{{ env('SECOND_DESTINATION') }}/unreachable"
      headers: {Idempotency-Key: "{{ key }}"}
      json: "{{ input }}"
    reference: "{{ reply.json.id }}"

workflows:
  opaque: {steps: {place: {adapter: opaque}}}
  keyed: {steps: {place: {adapter: keyed}}}
  queryable: {steps: {place: {adapter: queryable}}}
  unreachable: {steps: {place: {adapter: unreachable}}}
