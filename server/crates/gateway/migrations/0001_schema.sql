-- One schema for SQLite and PostgreSQL. Times are milliseconds and values are millionths, both BIGINT.
-- Base units are TEXT. A column named sealed_* is encrypted; one named *_hash holds no usable secret.
-- On SQLite a commented WITHOUT ROWID is put in force, which saves a tree for a busy table with small rows.

CREATE TABLE instance (
    id BIGINT PRIMARY KEY CHECK (id = 1),
    -- The key that seals everything else, itself sealed by the master key.
    sealed_key BYTEA NOT NULL,
    -- The host name that the latest account or recovery made its passkey for.
    passkey_host TEXT,
    -- Set only in a backup.
    backed_up_at BIGINT
);

-- Holders

CREATE TABLE holders (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    currency TEXT NOT NULL,
    -- The freeze switch and the overall limits.
    controls TEXT NOT NULL,
    -- No lease lasts past this, so most batches need not look for one.
    leases_until BIGINT NOT NULL DEFAULT 0,
    -- Set once an OpenID provider has vouched for it. It must then stay on the operator's allowlist.
    email TEXT UNIQUE,
    -- The provider's account that can sign in.
    subject TEXT UNIQUE,
    -- The kinds of news that the holder does not want.
    muted TEXT NOT NULL DEFAULT '[]',
    sealed_phrase BYTEA NOT NULL,
    -- Random, and new with every change made under the lock on this row.
    revision BIGINT NOT NULL DEFAULT 0,
    audit_sequence BIGINT NOT NULL,
    audit_hash BYTEA NOT NULL,
    phrase_shown_at BIGINT,
    backed_up_at BIGINT,
    wrong_codes BIGINT NOT NULL DEFAULT 0,
    wrong_codes_until BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL
) /* WITHOUT ROWID */;

CREATE TABLE audit (
    holder_id TEXT NOT NULL,
    sequence BIGINT NOT NULL,
    at BIGINT NOT NULL,
    event TEXT NOT NULL,
    hash BYTEA NOT NULL,
    PRIMARY KEY (holder_id, sequence)
);

CREATE TABLE wallets (
    id TEXT PRIMARY KEY,
    holder_id TEXT NOT NULL REFERENCES holders,
    account BIGINT NOT NULL,
    name TEXT NOT NULL,
    evm_address TEXT NOT NULL,
    solana_address TEXT NOT NULL,
    -- As it is on the main network.
    cardano_address TEXT NOT NULL,
    UNIQUE (holder_id, account)
);

-- One-time links that make or recover an account.
CREATE TABLE links (
    token_hash BYTEA PRIMARY KEY,
    purpose TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE passkeys (
    id BYTEA PRIMARY KEY,
    holder_id TEXT NOT NULL REFERENCES holders,
    credential TEXT NOT NULL,
    -- Where it was made.
    browser TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX passkeys_by_holder ON passkeys (holder_id);

CREATE TABLE challenges (
    nonce BYTEA PRIMARY KEY,
    -- Set when the challenge is for making a passkey.
    registration TEXT,
    expires_at BIGINT NOT NULL
);

CREATE TABLE sessions (
    token_hash BYTEA PRIMARY KEY,
    id TEXT NOT NULL,
    holder_id TEXT NOT NULL REFERENCES holders,
    browser TEXT NOT NULL,
    method TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX sessions_by_holder ON sessions (holder_id, id);

CREATE TABLE devices (
    id TEXT PRIMARY KEY,
    holder_id TEXT NOT NULL REFERENCES holders,
    kind TEXT NOT NULL,
    -- Both null once its service has said that it is gone. The row stays, so that the device can subscribe again.
    address_hash BYTEA,
    sealed_channel BYTEA,
    name TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    sent_at BIGINT,
    received_at BIGINT,
    -- A browser's latest session. Ending that session removes the device; its expiry does not.
    session_id TEXT,
    -- Why the latest push was not taken.
    problem TEXT,
    -- Set by a restore, since it may have been removed after the backup. Only its holder clears it.
    is_dormant BIGINT NOT NULL DEFAULT 0,
    UNIQUE (holder_id, address_hash)
);

-- News that is not to be repeated yet.
CREATE TABLE news (
    holder_id TEXT NOT NULL,
    subject TEXT NOT NULL,
    quiet_until BIGINT NOT NULL,
    PRIMARY KEY (holder_id, subject)
);

-- Agents and OAuth

CREATE TABLE clients (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    -- The host of its metadata document. Null for a client that registered.
    domain TEXT,
    redirect_uris TEXT NOT NULL,
    fresh_until BIGINT NOT NULL,
    stored_at BIGINT NOT NULL
);

CREATE TABLE passes (
    id TEXT PRIMARY KEY,
    holder_id TEXT NOT NULL REFERENCES holders,
    name TEXT NOT NULL,
    wallet_id TEXT NOT NULL REFERENCES wallets,
    network TEXT NOT NULL,
    realm TEXT NOT NULL,
    rules TEXT NOT NULL
);
CREATE INDEX passes_by_holder ON passes (holder_id, id);

CREATE TABLE agents (
    id TEXT PRIMARY KEY,
    holder_id TEXT NOT NULL REFERENCES holders,
    client_id TEXT REFERENCES clients,
    redirect_uri TEXT,
    -- Set for an agent key.
    pass_id TEXT REFERENCES passes,
    name TEXT NOT NULL,
    policy TEXT NOT NULL,
    tightening TEXT NOT NULL,
    policy_revision BIGINT NOT NULL,
    -- When the holder last saved its policy.
    policy_set_at BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT,
    -- Its grant ended without the holder's revoking it, so its client may take it over again.
    is_disconnected BIGINT NOT NULL DEFAULT 0
) /* WITHOUT ROWID */;
CREATE INDEX agents_by_holder ON agents (holder_id, id);
CREATE INDEX agents_by_pass ON agents (pass_id, holder_id, id) WHERE pass_id IS NOT NULL;
CREATE INDEX agents_by_client ON agents (client_id);

CREATE TABLE agent_uses (
    agent_id TEXT PRIMARY KEY,
    at BIGINT NOT NULL
);

-- Each policy that an agent has been under, its own tightening included, for receipts.
CREATE TABLE policy_revisions (
    agent_id TEXT NOT NULL REFERENCES agents,
    revision BIGINT NOT NULL,
    policy TEXT NOT NULL,
    PRIMARY KEY (agent_id, revision)
);

CREATE TABLE connections (
    id TEXT PRIMARY KEY,
    -- Covers the browser's cookie and the authorization request.
    browser_hash BYTEA NOT NULL UNIQUE,
    user_code TEXT NOT NULL UNIQUE,
    client_id TEXT NOT NULL REFERENCES clients,
    redirect_uri TEXT NOT NULL,
    code_challenge TEXT NOT NULL,
    -- Where it began, for the holder to compare with where they are.
    browser TEXT NOT NULL,
    cookie_hash BYTEA NOT NULL,
    network_hash BYTEA,
    stage TEXT NOT NULL CHECK (stage IN ('waiting', 'approved', 'denied', 'collected', 'redeemed')),
    -- Whoever typed the code.
    holder_id TEXT REFERENCES holders,
    agent_id TEXT REFERENCES agents,
    code_hash BYTEA UNIQUE,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE tokens (
    token_hash BYTEA PRIMARY KEY,
    kind TEXT NOT NULL CHECK (kind IN ('access', 'refresh', 'key')),
    agent_id TEXT NOT NULL REFERENCES agents,
    expires_at BIGINT NOT NULL,
    rotated_at BIGINT
) /* WITHOUT ROWID */;
CREATE INDEX tokens_by_agent ON tokens (agent_id);

-- A token is used up by the request that has its hash as its idempotency key.
CREATE TABLE payment_tokens (
    token_hash BYTEA PRIMARY KEY,
    agent_id TEXT NOT NULL REFERENCES agents,
    merchant_id BIGINT NOT NULL,
    max_amount TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX payment_tokens_by_agent ON payment_tokens (agent_id, expires_at);

-- Merchants

CREATE TABLE merchants (
    id BIGINT PRIMARY KEY,
    holder_id TEXT NOT NULL REFERENCES holders,
    name TEXT NOT NULL,
    network TEXT NOT NULL,
    realm TEXT NOT NULL,
    payout TEXT NOT NULL,
    is_verified BIGINT NOT NULL,
    sealed_webhook BYTEA,
    created_at BIGINT NOT NULL
);
CREATE INDEX merchants_by_holder ON merchants (holder_id);

CREATE TABLE merchant_keys (
    key_hash BYTEA PRIMARY KEY,
    id TEXT NOT NULL,
    merchant_id BIGINT NOT NULL REFERENCES merchants,
    name TEXT NOT NULL,
    scopes TEXT NOT NULL,
    ending TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX merchant_keys_by_merchant ON merchant_keys (merchant_id);

CREATE TABLE terminals (
    merchant_id BIGINT NOT NULL REFERENCES merchants,
    id TEXT NOT NULL,
    position BIGINT NOT NULL,
    name TEXT NOT NULL,
    daily_cap TEXT,
    is_active BIGINT NOT NULL,
    PRIMARY KEY (merchant_id, id)
);

CREATE TABLE sales (
    id TEXT PRIMARY KEY,
    merchant_id BIGINT NOT NULL,
    -- The facilitator has told its seller of this success, which it does only once.
    is_reported BIGINT NOT NULL,
    document TEXT NOT NULL
);
CREATE INDEX sales_by_merchant ON sales (merchant_id, id);

CREATE TABLE replays (
    -- A merchant's id, a colon and its idempotency key; or an outside buyer's authorization.
    id TEXT PRIMARY KEY,
    call_hash BYTEA NOT NULL,
    object_id TEXT NOT NULL
);

CREATE TABLE events (
    id TEXT PRIMARY KEY,
    merchant_id BIGINT NOT NULL,
    sale_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    payload TEXT NOT NULL,
    tries TEXT NOT NULL,
    failures BIGINT NOT NULL,
    next_try_at BIGINT,
    created_at BIGINT NOT NULL
);
CREATE INDEX events_by_merchant ON events (merchant_id, id);

CREATE TABLE tallies (
    scope TEXT NOT NULL,
    minute BIGINT NOT NULL,
    amount BIGINT NOT NULL,
    PRIMARY KEY (scope, minute)
);

-- The relayer

CREATE TABLE relayer_locks (
    network TEXT PRIMARY KEY
);

CREATE TABLE relays (
    id TEXT PRIMARY KEY,
    network TEXT NOT NULL,
    -- Null until it is sent. No two can share one.
    nonce BIGINT,
    due_at BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    document TEXT NOT NULL,
    UNIQUE (network, nonce)
);
CREATE INDEX relays_by_time ON relays (network, due_at);

-- The ledger. Only a batch that holds the holder's lock writes these, so they need no foreign keys.

CREATE TABLE requests (
    id TEXT PRIMARY KEY,
    holder_id TEXT NOT NULL,
    -- Null for a withdrawal.
    agent_id TEXT,
    fingerprint BYTEA NOT NULL,
    -- The three columns below are derived from the document, for the indexes.
    waits_until BIGINT,
    absorbs_retries_until BIGINT,
    paid_undelivered_at BIGINT,
    -- The request with its terms, steps and attempts, as JSON.
    document TEXT NOT NULL
);
CREATE INDEX requests_by_holder ON requests (holder_id, id);
CREATE INDEX requests_by_agent ON requests (agent_id, id);
CREATE INDEX requests_waiting ON requests (holder_id, agent_id) WHERE waits_until IS NOT NULL;
CREATE INDEX requests_undelivered ON requests (holder_id, paid_undelivered_at) WHERE paid_undelivered_at IS NOT NULL;
CREATE INDEX requests_absorbing ON requests (agent_id, fingerprint, absorbs_retries_until)
    WHERE absorbs_retries_until IS NOT NULL;

-- Each agent's latest request that its policy refused.
CREATE TABLE refusals (
    agent_id TEXT PRIMARY KEY,
    holder_id TEXT NOT NULL,
    request_id TEXT NOT NULL,
    at BIGINT NOT NULL
);
CREATE INDEX refusals_by_time ON refusals (holder_id, at);

CREATE TABLE request_keys (
    -- The agent's id, a colon, and its idempotency key.
    id TEXT PRIMARY KEY,
    request_id TEXT NOT NULL,
    arguments_hash BYTEA NOT NULL
) /* WITHOUT ROWID */;

-- An agent's headers and body for the seller, kept until the seller has answered.
CREATE TABLE calls (
    request_id TEXT PRIMARY KEY,
    sealed_call BYTEA NOT NULL
);

CREATE TABLE responses (
    request_id TEXT PRIMARY KEY,
    status BIGINT NOT NULL,
    content_type TEXT,
    is_truncated BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    sealed_location BYTEA,
    sealed_body BYTEA NOT NULL
);

CREATE TABLE budgets (
    -- A holder's, an agent's or a pass's id.
    scope TEXT NOT NULL,
    realm TEXT NOT NULL,
    reserved BIGINT NOT NULL CHECK (reserved >= 0),
    settled_ever BIGINT NOT NULL CHECK (settled_ever >= 0),
    last_mark_minute BIGINT NOT NULL,
    pace TEXT NOT NULL,
    PRIMARY KEY (scope, realm)
) /* WITHOUT ROWID */;

CREATE TABLE budget_marks (
    scope TEXT NOT NULL,
    realm TEXT NOT NULL,
    minute BIGINT NOT NULL,
    settled_before BIGINT NOT NULL,
    PRIMARY KEY (scope, realm, minute)
);

CREATE TABLE holdings (
    holder_id TEXT NOT NULL,
    wallet_id TEXT NOT NULL,
    network TEXT NOT NULL,
    symbol TEXT NOT NULL,
    reserved TEXT NOT NULL,
    spent_ever TEXT NOT NULL,
    arriving TEXT NOT NULL,
    PRIMARY KEY (holder_id, wallet_id, network, symbol)
) /* WITHOUT ROWID */;

-- The payees and sites that a holder has paid or approved, on each network.
CREATE TABLE acquaintances (
    holder_id TEXT NOT NULL,
    fact TEXT NOT NULL,
    PRIMARY KEY (holder_id, fact)
);

-- The latest push about each agent's requests, or about the holder's own.
CREATE TABLE announcements (
    asker TEXT PRIMARY KEY,
    request_id TEXT NOT NULL,
    at BIGINT NOT NULL,
    rested_at BIGINT NOT NULL
);

-- What has settled, by the day in UTC.
CREATE TABLE outlays (
    holder_id TEXT NOT NULL,
    day BIGINT NOT NULL,
    realm TEXT NOT NULL,
    -- Empty for the holder's own withdrawals.
    agent_id TEXT NOT NULL,
    payee TEXT NOT NULL,
    payee_name TEXT NOT NULL,
    payments BIGINT NOT NULL,
    value BIGINT NOT NULL,
    unasked_value BIGINT NOT NULL,
    first_at BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    last_value BIGINT NOT NULL,
    PRIMARY KEY (holder_id, day, realm, agent_id, payee)
);
CREATE INDEX outlays_by_payee ON outlays (holder_id, payee, realm, last_at);

-- Agents' outlays in the last 30 days, summed for each bar of the charts.
CREATE TABLE bars (
    holder_id TEXT NOT NULL,
    realm TEXT NOT NULL,
    -- day, agent or payee
    chart TEXT NOT NULL,
    label TEXT NOT NULL,
    payee_name TEXT NOT NULL,
    value BIGINT NOT NULL,
    unasked_value BIGINT NOT NULL,
    PRIMARY KEY (holder_id, realm, chart, label)
);
CREATE INDEX bars_by_size ON bars (holder_id, realm, chart, value DESC, label);

CREATE TABLE leases (
    id TEXT PRIMARY KEY,
    holder_id TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    document TEXT NOT NULL
);
CREATE INDEX leases_by_holder ON leases (holder_id, expires_at);

-- The approval behind each lease, for receipts. It outlasts the lease.
CREATE TABLE lease_grants (
    id TEXT PRIMARY KEY,
    holder_id TEXT NOT NULL,
    granted_by TEXT NOT NULL
);

CREATE TABLE accounts (
    holder_id TEXT NOT NULL,
    network TEXT NOT NULL,
    address TEXT NOT NULL,
    next_nonce BIGINT NOT NULL,
    allocated_at BIGINT NOT NULL,
    PRIMARY KEY (holder_id, network, address)
);

-- Steps sent as transactions, whose fate is not final. No two can share a nonce.
CREATE TABLE transactions (
    request_id TEXT NOT NULL,
    step BIGINT NOT NULL,
    holder_id TEXT NOT NULL,
    network TEXT NOT NULL,
    payer TEXT NOT NULL,
    nonce BIGINT NOT NULL,
    landed_block BIGINT,
    landed_hash BYTEA,
    PRIMARY KEY (request_id, step),
    UNIQUE (network, payer, nonce)
);

-- Steps signed as authorizations, whose fate is not final.
CREATE TABLE watches (
    claim BYTEA NOT NULL,
    network TEXT NOT NULL,
    -- Null for an outside buyer's payment to a merchant. request_id is then the sale's id.
    holder_id TEXT,
    request_id TEXT NOT NULL,
    step BIGINT NOT NULL,
    payer TEXT NOT NULL,
    symbol TEXT NOT NULL,
    from_block BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    landed_block BIGINT,
    landed_hash BYTEA,
    -- Claims are random, so an index that began with them would cost each payment a page of its own.
    PRIMARY KEY (request_id, claim)
) /* WITHOUT ROWID */;
CREATE INDEX watches_by_fate ON watches (network, landed_block, expires_at);
CREATE INDEX watches_of_buyers ON watches (network, landed_block, payer) WHERE holder_id IS NULL;

-- Steps signed as Solana or Cardano transactions, whose fate is not final.
CREATE TABLE expiring (
    request_id TEXT NOT NULL,
    step BIGINT NOT NULL,
    holder_id TEXT NOT NULL,
    network TEXT NOT NULL,
    payer TEXT NOT NULL,
    id TEXT NOT NULL,
    first_claim TEXT NOT NULL,
    from_block BIGINT NOT NULL,
    valid_through BIGINT NOT NULL,
    landed_block BIGINT,
    landed_hash BYTEA,
    PRIMARY KEY (request_id, step)
);
CREATE INDEX expiring_by_network ON expiring (network, payer);

-- The inputs and signatures of those transactions, which no other may use while they could land.
-- Also allowances that have been set and not yet used.
CREATE TABLE claims (
    holder_id TEXT NOT NULL,
    claim TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (holder_id, claim)
);

-- Background work

CREATE TABLE chain_cursors (
    network TEXT PRIMARY KEY,
    block BIGINT NOT NULL,
    block_hash BYTEA NOT NULL
);

CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    lane TEXT NOT NULL,
    -- The agent, holder or merchant whose share of the workers it takes.
    owner TEXT NOT NULL,
    task TEXT NOT NULL,
    run_at BIGINT NOT NULL,
    tries BIGINT NOT NULL
) /* WITHOUT ROWID */;
CREATE INDEX jobs_by_time ON jobs (lane, run_at);
