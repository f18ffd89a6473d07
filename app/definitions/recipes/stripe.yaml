# Take a Stripe payment with a customer's saved payment method, and refund it.
# Set STRIPE_URL to https://api.stripe.com, and STRIPE_SECRET_KEY.
# To hear of a refund that fails later or a dispute that you lose, add two webhook endpoints:
# /api/v1/callbacks/charge for payment_intent.succeeded and charge.dispute.closed, and
# /api/v1/callbacks/refund for refund.updated and refund.failed. Give `serve` their secrets as
# STRIPE_CHARGE_WEBHOOK_SECRET and STRIPE_REFUND_WEBHOOK_SECRET.
# Tried against localstripe, an imitation that ignores keys. Not tried against Stripe.
#
# Sources:
#   [1] https://docs.stripe.com/api/idempotent_requests
#   [2] https://docs.stripe.com/error-low-level
#   [3] https://docs.stripe.com/api/pagination
#   [4] https://github.com/stripe/stripe-python, for the objects, the events and the API version
#   [5] https://support.stripe.com, "Manual confirmation for off-session payments requiring
#       Strong Customer Authentication (SCA)"
#   [6] https://docs.stripe.com/testing#refunds
adapters:
  charge:
    effect: a payment
    if_duplicated: The customer pays twice.
    consequence: high
    http:
      url: "{{ env('STRIPE_URL') }}/v1/payment_intents"
      headers:
        Authorization: &authorization "Bearer {{ secret('STRIPE_SECRET_KEY') }}"
        # Without it, an upgrade in Stripe's dashboard would change what the replies mean.
        Stripe-Version: &version 2026-12-16.endive
        Idempotency-Key: "{{ key }}"
      form:
        customer: "{{ input.customer }}"
        payment_method: "{{ input.payment_method }}"
        amount: "{{ input.amount }}"
        currency: "{{ input.currency }}"
        confirm: "true"
        # The customer is not there, so a card that must be authenticated is declined [5].
        off_session: "true"
        "metadata[counterfoil_key]": "{{ key }}"
    # A Payment Intent is no payment yet. `progress` says when it has become one.
    reference: "{{ reply.json.id }}"
    # Not a 500, even a replayed one [2]. Not a 409 or an idempotency_error: both say that
    # another request has used this key [1].
    rejected: &rejected >-
      {{ reply.status in [400, 401, 402, 403, 404]
         and reply.json.error.get('type') != 'idempotency_error' }}
    reason: "{{ reply.json.error.message }}"
    # The key of a refused payment replays the refusal. Revise the payment method for a new key.
    idempotency: &idempotency
      holds_for: 24h # [1]
      replayed: "{{ reply.headers.get('Idempotent-Replayed') == 'true' }}" # [2]
    # A list, since search can be an hour behind [4]. Failed payments are left out, since one
    # may be from an earlier attempt, and say nothing about the attempt in doubt.
    # Do not add absent_after: Stripe may complete a payment long after it answered 500 [2].
    lookup:
      http:
        url: "{{ env('STRIPE_URL') }}/v1/payment_intents"
        headers: &reading
          Authorization: *authorization
          Stripe-Version: *version
        query: {customer: "{{ input.customer }}", limit: 100}
      references: >-
        {{ reply.json.data
           | selectattr('metadata.counterfoil_key', 'defined')
           | selectattr('metadata.counterfoil_key', 'eq', key)
           | rejectattr('status', 'in', ['requires_payment_method', 'canceled'])
           | map(attribute='id') | list }}
      complete: "{{ not reply.json.has_more }}" # [3]
      next_page: {starting_after: "{{ (reply.json.data | last).id }}"}
    # A bank debit can be `processing` for days, and then fail. One that `requires_action` can
    # still be paid by the customer, so it is waited for until it succeeds, fails or is canceled.
    progress:
      http:
        url: "{{ env('STRIPE_URL') }}/v1/payment_intents/{{ reference }}"
        headers: *reading
      done: "{{ reply.json.status == 'succeeded' }}"
      rejected: "{{ reply.json.status in ['requires_payment_method', 'canceled'] }}"
      reason: "{{ (reply.json.get('last_payment_error') or {}).get('message') or reply.json.status }}"
      every: 5s
    callback:
      signature: stripe
      secret: "{{ secret('STRIPE_CHARGE_WEBHOOK_SECRET') }}"
      # A dispute has no key, so its step is found by the Payment Intent that it names.
      key: &key "{{ body.data.object.metadata.counterfoil_key }}"
      reference: "{{ body.data.object.get('payment_intent') or body.data.object.id }}"
      succeeded: "{{ body.type == 'payment_intent.succeeded' }}"
      # An open dispute can still be won. A failed payment can still be paid, so polls judge that.
      reversed: "{{ body.type == 'charge.dispute.closed' and body.data.object.status == 'lost' }}"
      reason: "A dispute was lost: {{ body.data.object.reason }}"

  refund:
    effect: a refund
    if_duplicated: The payment is refunded twice, if Stripe allows it.
    consequence: high
    http:
      url: "{{ env('STRIPE_URL') }}/v1/refunds"
      headers:
        Authorization: *authorization
        Stripe-Version: *version
        Idempotency-Key: "{{ key }}"
      form:
        payment_intent: "{{ input.payment_intent }}"
        "metadata[counterfoil_key]": "{{ key }}"
    reference: "{{ reply.json.id }}"
    rejected: *rejected
    reason: "{{ reply.json.error.message }}"
    idempotency: *idempotency
    lookup:
      http:
        url: "{{ env('STRIPE_URL') }}/v1/refunds"
        headers: *reading
        query: {payment_intent: "{{ input.payment_intent }}", limit: 100}
      references: >-
        {{ reply.json.data
           | selectattr('metadata', 'mapping')
           | selectattr('metadata.counterfoil_key', 'defined')
           | selectattr('metadata.counterfoil_key', 'eq', key)
           | map(attribute='id') | list }}
      complete: "{{ not reply.json.has_more }}"
      next_page: {starting_after: "{{ (reply.json.data | last).id }}"}
    # A refund can be pending, and then fail [4].
    progress:
      http:
        url: "{{ env('STRIPE_URL') }}/v1/refunds/{{ reference }}"
        headers: *reading
      done: "{{ reply.json.status == 'succeeded' }}"
      rejected: "{{ reply.json.status in ['failed', 'canceled'] }}"
      reason: "{{ reply.json.get('failure_reason') or reply.json.status }}"
    # It can even succeed first, and fail days later [6].
    callback:
      signature: stripe
      secret: "{{ secret('STRIPE_REFUND_WEBHOOK_SECRET') }}"
      key: *key
      reference: "{{ body.data.object.id }}"
      succeeded: >-
        {{ body.type in ['refund.created', 'refund.updated', 'charge.refund.updated']
           and body.data.object.status == 'succeeded' }}
      reversed: >-
        {{ body.type in ['refund.failed', 'refund.updated', 'charge.refund.updated']
           and body.data.object.status in ['failed', 'canceled'] }}
      reason: "{{ body.data.object.get('failure_reason') or body.data.object.status }}"

workflows:
  payment:
    outcome: "Charge the customer {{ input.customer }}"
    input:
      type: object
      required: [customer, payment_method, amount, currency]
      properties:
        customer: {type: string, minLength: 1}
        payment_method: {type: string, minLength: 1, description: "The id of a saved one: pm_..."}
        amount: {type: integer, minimum: 1, description: "In the smallest unit, such as cents."}
        currency: {type: string}
    steps:
      pay:
        adapter: charge
        milestone: Payment taken
        revisable: [payment_method]
        withdraw:
          adapter: refund
          input: {payment_intent: "{{ reference }}"}
          limits: The customer may see both the payment and the refund.
