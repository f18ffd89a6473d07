# Send a message to a Matrix room, and redact it.
# Set MATRIX_URL to your homeserver, and MATRIX_ACCESS_TOKEN.
# Tried against a real Synapse. The key's 30 minutes are Synapse's: ask, if yours is another server.
#
# Sources:
#   [1] https://github.com/matrix-org/matrix-spec, Client-Server API: "Transaction identifiers",
#       "Rate limiting", and the endpoints /send, /redact and /messages
#   [2] Synapse 1.163: synapse/rest/client/transactions.py
# A key holds for one device [1]. A new sign-in is a new device, so do not approve its token as
# the same account for a step in doubt.
adapters:
  send-message:
    effect: a room message
    if_duplicated: The room sees the message twice.
    http:
      method: PUT
      url: "{{ env('MATRIX_URL') }}/_matrix/client/v3/rooms/{{ input.room }}/send/m.room.message/{{ key_uuid }}"
      headers:
        Authorization: "Bearer {{ secret('MATRIX_ACCESS_TOKEN') }}"
      # With no m.mentions, a name or "@room" in the text could notify people.
      json: {msgtype: m.text, body: "{{ input.text }}", m.mentions: {}}
    reference: "{{ reply.json.event_id }}"
    rejected: "{{ reply.status in [400, 401, 403, 413] and reply.json.errcode is string }}"
    reason: "{{ reply.json.errcode }}: {{ reply.json.get('error', '') }}"
    rate_limit: &rate-limit
      until: >- # Older servers send no Retry-After [1].
        {{ reply.headers.get('retry-after') or reply.json.get('retry_after_ms', 1000) / 1000 }}
    idempotency:
      holds_for: 30m # The specification names no time. This is the least that Synapse keeps [2].
    # The latest 100 messages, since a room's history has no bound. It can find, and never rule out.
    lookup:
      http:
        url: "{{ env('MATRIX_URL') }}/_matrix/client/v3/rooms/{{ input.room }}/messages"
        headers:
          Authorization: "Bearer {{ secret('MATRIX_ACCESS_TOKEN') }}"
        query: {dir: b, limit: 100, filter: '{"types": ["m.room.message"]}'}
      references: >-
        {{ reply.json.chunk
           | selectattr('unsigned', 'mapping')
           | selectattr('unsigned.transaction_id', 'defined')
           | selectattr('unsigned.transaction_id', 'eq', key_uuid)
           | map(attribute='event_id') | list }}
      complete: "{{ 'end' not in reply.json }}"

  redact-message:
    effect: a redaction
    if_duplicated: The room's history holds a second redaction.
    consequence: low
    http:
      method: PUT
      url: "{{ env('MATRIX_URL') }}/_matrix/client/v3/rooms/{{ input.room }}/redact/{{ input.event }}/{{ key_uuid }}"
      headers:
        Authorization: "Bearer {{ secret('MATRIX_ACCESS_TOKEN') }}"
      json: {}
    reference: "{{ reply.json.event_id }}"
    rejected: "{{ reply.status in [400, 401, 403, 413] and reply.json.errcode is string }}"
    reason: "{{ reply.json.errcode }}: {{ reply.json.get('error', '') }}"
    rate_limit: *rate-limit
    idempotency:
      holds_for: 30m

workflows:
  message:
    outcome: "Send a message to {{ input.room }}"
    input:
      type: object
      required: [room, text]
      properties:
        room: {type: string, pattern: "^!", description: "The room's id, and not its alias."}
        text: {type: string}
    steps:
      send:
        adapter: send-message
        milestone: Message sent
        revisable: [text]
        withdraw:
          adapter: redact-message
          input: {room: "{{ input.room }}", event: "{{ reference }}"}
          limits: People may have read it, and an empty event stays in the room.
