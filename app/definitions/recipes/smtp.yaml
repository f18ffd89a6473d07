# Send an email through a mail server.
# Set SMTP_HOST, SMTP_PORT (usually 587), SMTP_USER, SMTP_PASSWORD and MAIL_FROM.
# Tried against aiosmtpd, with STARTTLS and sign-in. Not tried against a mail provider.
#
# Source: RFC 5321, sections 4.2.5 and 4.5.3.2.6.
# Success means that the server took responsibility for the mail, which may yet bounce.
# SMTP has no key, lookup or withdrawal: if the last reply is lost, a person must find out what
# happened. Search the server's log by recipient and time. The key is in the X-Counterfoil-Key
# header. Not finding it or the Message-ID shows nothing: few servers log every header, and Amazon
# SES replaces the Message-ID (https://docs.aws.amazon.com/ses/latest/dg/header-fields.html).
adapters:
  send-mail:
    effect: an email
    if_duplicated: The recipient gets the email twice.
    smtp:
      host: "{{ env('SMTP_HOST') }}"
      port: "{{ env('SMTP_PORT') }}"
      tls: starttls # For port 465, say implicit.
      username: "{{ env('SMTP_USER') }}"
      password: "{{ secret('SMTP_PASSWORD') }}"
      from: "{{ env('MAIL_FROM') }}"
      to: "{{ input.to }}"
      subject: "{{ input.subject }}"
      text: "{{ input.text }}"
    timeout: 10m # The RFC's wait for the last reply. Giving up sooner makes needless doubt.
    retry: {attempts: 10, backoff: 1m, max_backoff: 1h} # A 4xx often lasts some minutes.
    concurrency: 4

workflows:
  mail:
    outcome: "Email {{ input.to }}"
    input:
      type: object
      required: [to, subject, text]
      properties:
        to: {type: string}
        subject: {type: string}
        text: {type: string}
    steps:
      send:
        adapter: send-mail
        milestone: Email handed to the mail server
        revisable: [to]
