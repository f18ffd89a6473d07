# Post a message to a Slack channel, and delete it.
# Set SLACK_URL to https://slack.com, and SLACK_TOKEN to an app's token that can write and read
# the channel.
# Not tried against Slack.
#
# Sources:
#   [1] Slack's reference for chat.postMessage, chat.delete and conversations.history, as copied
#       in https://github.com/slack-ruby/slack-api-ref
#   [2] https://docs.slack.dev/messaging/message-metadata
#   [3] https://api.slack.com/docs/attachments/, on escaping text
# Slack documents no idempotency key, so a message in doubt is never sent again.
adapters:
  post-message:
    effect: a Slack message
    if_duplicated: The channel sees the message twice.
    http:
      url: "{{ env('SLACK_URL') }}/api/chat.postMessage"
      headers:
        Authorization: "Bearer {{ secret('SLACK_TOKEN') }}"
        Content-Type: application/json; charset=utf-8
      json:
        channel: "{{ input.channel }}"
        # Escaped [3], so that <!channel> in the text notifies nobody.
        text: "{{ input.text | replace('&', '&amp;') | replace('<', '&lt;') | replace('>', '&gt;') }}"
        metadata: # [2]
          event_type: counterfoil_step
          event_payload: {counterfoil_key: "{{ key }}"}
    # Failures come with a 200 too.
    succeeded: "{{ reply.status == 200 and reply.json.ok }}"
    reference: "{{ reply.json.ts }}"
    # Only errors known to post nothing. After fatal_error, part of the work may be done [1].
    rejected: >-
      {{ reply.json.error in [
           'access_denied', 'accesslimited', 'account_inactive', 'app_access_restricted',
           'channel_not_found', 'deprecated_endpoint', 'ekm_access_denied',
           'enterprise_is_restricted', 'invalid_arguments', 'invalid_auth', 'invalid_blocks',
           'invalid_blocks_format', 'invalid_metadata_format', 'invalid_metadata_schema',
           'is_archived', 'message_limit_exceeded', 'messages_tab_disabled',
           'metadata_must_be_sent_from_app', 'metadata_too_large', 'method_deprecated',
           'missing_scope', 'msg_blocks_too_long', 'msg_too_long', 'no_permission', 'no_text',
           'not_allowed_token_type', 'not_authed', 'not_in_channel', 'restricted_action',
           'restricted_action_non_threadable_channel', 'restricted_action_read_only_channel',
           'restricted_action_thread_locked', 'restricted_action_thread_only_channel',
           'slack_connect_canvas_sharing_blocked', 'slack_connect_file_link_sharing_blocked',
           'slack_connect_lists_sharing_blocked', 'team_access_not_granted', 'team_not_found',
           'token_expired', 'token_revoked', 'two_factor_setup_required'] }}
    # The workspace is closed for a migration, or the request arrived incomplete [1].
    retryable: &retryable "{{ reply.json.error in ['org_login_required', 'request_timeout'] }}"
    reason: "{{ reply.json.error }}"
    rate_limit:
      when: "{{ reply.status == 429 or reply.json.error in ['ratelimited', 'rate_limited'] }}"
    concurrency: 1
    # The latest messages only. It can find, and never rule out.
    lookup:
      http:
        url: "{{ env('SLACK_URL') }}/api/conversations.history"
        headers:
          Authorization: "Bearer {{ secret('SLACK_TOKEN') }}"
        query: {channel: "{{ input.channel }}", include_all_metadata: "true", limit: 200}
      succeeded: "{{ reply.status == 200 and reply.json.ok }}"
      references: >-
        {{ reply.json.messages
           | selectattr('metadata', 'mapping')
           | selectattr('metadata.event_payload', 'mapping')
           | selectattr('metadata.event_payload.counterfoil_key', 'defined')
           | selectattr('metadata.event_payload.counterfoil_key', 'eq', key)
           | map(attribute='ts') | list }}
      complete: "{{ not reply.json.has_more }}"

  delete-message:
    effect: a deletion of a Slack message
    consequence: low
    http:
      url: "{{ env('SLACK_URL') }}/api/chat.delete"
      headers:
        Authorization: "Bearer {{ secret('SLACK_TOKEN') }}"
        Content-Type: application/json; charset=utf-8
      json: {channel: "{{ input.channel }}", ts: "{{ input.ts }}"}
    succeeded: "{{ reply.status == 200 and reply.json.ok }}"
    reference: "{{ reply.json.ts }}"
    rejected: >-
      {{ reply.json.error in [
           'access_denied', 'accesslimited', 'account_inactive', 'cant_delete_message',
           'channel_not_found', 'compliance_exports_prevent_deletion', 'deprecated_endpoint',
           'ekm_access_denied', 'enterprise_is_restricted', 'invalid_arguments', 'invalid_auth',
           'message_not_found', 'method_deprecated', 'missing_scope', 'no_permission',
           'not_allowed_token_type', 'not_authed', 'team_access_not_granted', 'token_expired',
           'token_revoked', 'two_factor_setup_required'] }}
    retryable: *retryable
    reason: "{{ reply.json.error }}"
    rate_limit:
      when: "{{ reply.status == 429 or reply.json.error in ['ratelimited', 'rate_limited'] }}"

workflows:
  message:
    outcome: "Post a message to {{ input.channel }}"
    input:
      type: object
      required: [channel, text]
      properties:
        channel: {type: string, pattern: "^[CDG][A-Z0-9]+$", description: "Its id, not its name."}
        text: {type: string, minLength: 1, maxLength: 8000} # Under Slack's 40,000 once escaped [1].
    steps:
      post:
        adapter: post-message
        milestone: Message posted
        revisable: [text]
        withdraw:
          adapter: delete-message
          input: {channel: "{{ input.channel }}", ts: "{{ reference }}"}
          limits: People may have read it or been notified of it.
