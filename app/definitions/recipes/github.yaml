# Open a GitHub issue, and close it as not planned.
# Set GITHUB_API_URL to https://api.github.com, GITHUB_REPOSITORY to OWNER/NAME, GITHUB_TOKEN,
# and GITHUB_LOGIN to the name under which that token opens issues.
# A webhook can settle a lost reply: send the Issues event to /api/v1/callbacks/open-issue, and
# give `serve` its secret as GITHUB_WEBHOOK_SECRET.
# Not tried against GitHub.
#
# Sources:
#   [1] https://docs.github.com/en/rest/issues/issues
#   [2] https://github.com/github/docs, "Rate limits for the REST API"
#   [3] The same, "Troubleshooting the REST API"
#   [4] The same, "Best practices for using the REST API"
#   [5] The same, "Validating webhook deliveries"
# GitHub documents no idempotency key, so an issue in doubt is never opened again.
# The body is Markdown, and an @name in it notifies that person.
adapters:
  open-issue:
    effect: a GitHub issue
    if_duplicated: The repository has the issue twice, and its watchers are notified twice.
    http:
      url: "{{ env('GITHUB_API_URL') }}/repos/{{ env('GITHUB_REPOSITORY') }}/issues"
      headers: &headers
        Authorization: "Bearer {{ secret('GITHUB_TOKEN') }}"
        Accept: application/vnd.github+json
        X-GitHub-Api-Version: "2022-11-28"
      json:
        title: "{{ input.title }}"
        body: "{{ input.body }}\n\n<!-- counterfoil {{ key_uuid }} -->"
    reference: "{{ reply.json.number }}"
    result: {url: "{{ reply.json.html_url }}"}
    # A 403 is a rate limit or a lack of permission, and only its headers or words tell which [2].
    # A 307 asks for the request to be repeated elsewhere [4]: the repository has a new name.
    rejected: &rejected >-
      {{ reply.status == 307
         or (reply.status in [400, 401, 404, 410, 422]
             or reply.status == 403
                and reply.headers.get('x-ratelimit-remaining') != '0'
                and 'retry-after' not in reply.headers
                and 'rate limit' not in reply.text | lower)
            and reply.json.message is string }}
    reason: &reason >-
      {{ 'The repository has moved. Set GITHUB_REPOSITORY to its new name, then retry.'
         if reply.status == 307 else reply.json.message }}
    rate_limit: &rate-limit
      when: >-
        {{ reply.status == 429 or reply.status == 403 and (
             reply.headers.get('x-ratelimit-remaining') == '0'
             or 'retry-after' in reply.headers
             or 'rate limit' in reply.text | lower) }}
      until: >- # [3]
        {{ reply.headers['x-ratelimit-reset'] if reply.headers.get('x-ratelimit-remaining') == '0'
           else reply.headers.get('retry-after', 60) }}
    concurrency: 1
    # Your latest 100 issues. It can find, and never rule out. Only the end of a body counts,
    # so that text which quotes another issue is not taken for that issue. A renamed repository
    # answers 301, which is no answer.
    lookup:
      http:
        url: "{{ env('GITHUB_API_URL') }}/repos/{{ env('GITHUB_REPOSITORY') }}/issues"
        headers: *headers
        query:
          creator: "{{ env('GITHUB_LOGIN') }}"
          state: all
          sort: created
          direction: desc
          per_page: 100
      references: >-
        {{ reply.json
           | selectattr('body', 'ending_with', '<!-- counterfoil ' ~ key_uuid ~ ' -->')
           | map(attribute='number') | list }}
      complete: "{{ 'rel=\"next\"' not in reply.headers.get('link', '') }}"
    callback:
      signature: github # [5]
      secret: "{{ secret('GITHUB_WEBHOOK_SECRET') }}"
      key: "{{ body.issue.body[-40:-4] }}" # The UUID in the comment at the end.
      # Anyone can copy that comment into an issue of their own.
      succeeded: >-
        {{ body.action == 'opened'
           and body.issue.user.login | lower == env('GITHUB_LOGIN') | lower
           and body.repository.full_name | lower == env('GITHUB_REPOSITORY') | lower }}
      reference: "{{ body.issue.number }}"
      result: {url: "{{ body.issue.html_url }}"}

  close-issue:
    effect: the closing of a GitHub issue
    consequence: low
    http:
      method: PATCH
      url: "{{ env('GITHUB_API_URL') }}/repos/{{ env('GITHUB_REPOSITORY') }}/issues/{{ input.number }}"
      headers: *headers
      json: {state: closed, state_reason: not_planned}
    succeeded: "{{ reply.status == 200 and reply.json.state == 'closed' }}"
    reference: "{{ reply.json.number }}"
    rejected: *rejected
    reason: *reason
    rate_limit: *rate-limit

workflows:
  issue:
    outcome: "Open the issue: {{ input.title }}"
    input:
      type: object
      required: [title, body]
      properties:
        title: {type: string, minLength: 1}
        body: {type: string}
    steps:
      open:
        adapter: open-issue
        milestone: Issue opened
        revisable: [title, body]
        withdraw:
          adapter: close-issue
          input: {number: "{{ reference }}"}
          limits: The issue is closed and stays readable. Its watchers have been notified.
