# Post an event to any webhook, with the key in a header and in the body.
# Set WEBHOOK_URL. It is read as a secret, since such an address often is one.
# Not tried against a real receiver.
#
# Source: none. Webhooks have no common contract, so this claims only that a 2xx is a delivery.
# The key lets a receiver drop a repeat. Until yours promises to, a delivery in doubt waits for
# a person.
adapters:
  deliver:
    effect: a webhook delivery
    if_duplicated: The receiver handles the event twice.
    http:
      url: "{{ secret('WEBHOOK_URL') }}"
      headers:
        Idempotency-Key: "{{ key }}"
      json:
        id: "{{ key }}"
        type: "{{ input.type }}"
        data: "{{ input.data }}"
    timeout: 15s
    reference: "{{ key }}" # If replies name the delivery, use that: "{{ reply.json.id }}".

    # A sign-in or maintenance page can come with a 200 too. If the receiver answers in words of
    # its own, test for them:
    # succeeded: "{{ reply.status == 200 and reply.json.ok }}"

    # The replies that prove that the receiver did nothing:
    # rejected: "{{ reply.status in [400, 401, 403, 404, 410] }}"

    # How long the receiver remembers a key:
    # idempotency: {holds_for: 24h}

workflows:
  event:
    outcome: "Deliver the event {{ input.type }}"
    input:
      type: object
      required: [type, data]
      properties:
        type: {type: string}
    steps:
      deliver:
        adapter: deliver
        milestone: Event delivered
