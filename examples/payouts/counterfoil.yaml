adapters:
  # The bank neither recognises a repeat nor offers a lookup. Only its statement settles a doubt.
  transfer:
    effect: a bank transfer
    if_duplicated: The supplier is paid twice.
    consequence: high
    auth:
      oauth2:
        token_url: "{{ env('BANK_URL') }}/token"
        client_id: payouts
        client_secret: "{{ secret('BANK_SECRET') }}"
    http:
      url: "{{ env('BANK_URL') }}/transfers"
      json:
        account: "{{ input.account }}"
        amount: "{{ '%.2f' % input.amount }}"
        remittance: "Invoice {{ input.invoice }} {{ key }}"
    reference: "{{ reply.json.id }}"
    rejected: "{{ reply.status == 422 }}"
    reason: "{{ reply.json.error }}"
    concurrency: 1
    statement:
      key: Remittance
      reference: Transfer id
      only: {Status: [booked]}
      settles_within: 1s  # A real bank may take days.

  statement:
    effect: a supplier's statement
    mode: compute
    filename: statement.csv
    command: {run: [python3, statement.py]}

  mail:
    effect: a statement email
    if_duplicated: The supplier gets the statement twice.
    smtp:
      host: 127.0.0.1
      port: "{{ env('SMTP_PORT') }}"
      tls: none
      from: payouts@example.com
      to: {name: "{{ input.supplier }}", address: "{{ input.email }}"}
      subject: "Invoice {{ input.invoice }} is paid"
      text: Your statement is attached.
      attachments: [{output: statement}]

workflows:
  payout:
    outcome: "Pay invoice {{ input.invoice }} of {{ input.supplier }}"
    id: "{{ input.invoice }}"  # An invoice is paid once, whichever sheet it is on.
    input:
      type: object
      required: [invoice, supplier, email, account, amount]
      properties:
        invoice: {type: string}
        supplier: {type: string}
        email: {type: string, format: email}
        account: {type: string}
        amount: {type: number, exclusiveMinimum: 0, multipleOf: 0.01}
    steps:
      pay: {adapter: transfer, revisable: [account]}
      statement:
        adapter: statement
        input:
          invoice: "{{ input.invoice }}"
          amount: "{{ '%.2f' % input.amount }}"
          transfer: "{{ steps.pay.reference }}"
      mail: {adapter: mail}
