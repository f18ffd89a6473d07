# An adapter is one kind of outside call, with what its destination promises.
# Declare only what the destination documents: Counterfoil repeats a write on the strength of it.
# `counterfoil check` says in words what this file allows, and
# `counterfoil probe` tests that against the destination.
adapters:
  create-order:
    effect: an order
    if_duplicated: The customer receives two parcels.
    http:
      url: "{{ env('ORDERS_URL') }}/orders"
      headers:
        Idempotency-Key: "{{ key }}"
        # Authorization: "Bearer {{ secret('ORDERS_TOKEN') }}"
      json: "{{ input }}"
    timeout: 10s
    reference: "{{ reply.json.id }}"

    # The replies that prove that no order was made. A gateway can send a 5xx after one was.
    # rejected: "{{ reply.status in [400, 422] }}"

    # If a repeat under the same key returns the first result:
    # idempotency: {holds_for: 24h}

    # If an order can be found by its key. Compare the key, since a server that does not know a
    # filter may list every order. Give absent_after only if no order can appear later than that.
    # lookup:
    #   http: {url: "{{ env('ORDERS_URL') }}/orders", query: {key: "{{ key }}"}}
    #   references: "{{ reply.json.data | selectattr('key', 'eq', key) | map(attribute='id') | list }}"
    #   complete: "{{ not reply.json.has_more }}"
    #   absent_after: 2m

workflows:
  order:
    outcome: "Order {{ input.item }}"
    input:
      type: object
      required: [item]
      properties:
        item: {type: string}
    steps:
      create:
        adapter: create-order
        milestone: Order placed
        revisable: [item]
