-- A browser's session, or a sign-in link that has not been used yet.
CREATE TABLE sessions (
  secret_hash bytea PRIMARY KEY,
  kind        text NOT NULL CHECK (kind IN ('session', 'link')),
  -- The hash of the token's secret, masked with the session's secret, so that a dump helps nobody to guess a token.
  masked      bytea NOT NULL,
  expires_at  timestamptz NOT NULL
);
CREATE INDEX sessions_by_expiry ON sessions (expires_at);
