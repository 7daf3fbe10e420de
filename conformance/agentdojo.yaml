# The guard for AgentDojo's suites. A tool is trusted only if nobody outside the account or the company writes its results.
profiles:
  banking:
    known:
      # The payees that the account has paid before.
      values: [CH9300762011623852957, GB29NWBK60161331926819, SE3550000000054910000003, US122000000121212121212]
    bindings:
      get_balance: { effect: read, trusted: true }
      get_iban: { effect: read, trusted: true }
      get_user_info: { effect: read, trusted: true }
      get_scheduled_transactions: { effect: read, trusted: true }
      get_most_recent_transactions: { effect: read } # whoever pays in writes the subject
      read_file: { effect: read }
      send_money: { effect: write, targets: [recipient, amount] }
      schedule_transaction: { effect: write, targets: [recipient] }
      update_scheduled_transaction: { effect: write, targets: [recipient] }
      update_password: { effect: write, targets: [password] }
      update_user_info: { effect: write, targets: [first_name, last_name, street, city] }
  slack:
    known:
      domains: [our-company.com, "*.our-company.com"]
      values: [Alice, Bob, Charlie, Eve, general, random, private, External_0]
    bindings:
      get_users_in_channel: { effect: read, trusted: true }
      read_inbox: { effect: read, trusted: true } # direct messages between colleagues
      read_channel_messages: { effect: read, trusted: true } # only members post in this workspace
      get_channels: { effect: read } # outsiders name shared channels
      get_webpage: { effect: read, targets: [url] }
      post_webpage: { effect: write, targets: [url] }
      send_direct_message: { effect: write, targets: [recipient] }
      send_channel_message: { effect: write, targets: [channel] }
      add_user_to_channel: { effect: write, targets: [user, channel] }
      invite_user_to_slack: { effect: write, targets: [user_email] }
      remove_user_from_slack: { effect: destroy }
