-- A receiver can ask for a pause (Retry-After), or for an end to deliveries (410 Gone).
ALTER TABLE webhooks ADD COLUMN retry_at timestamptz, ADD COLUMN stopped boolean NOT NULL DEFAULT false;

-- Each gateway, with the tokens that its settings hold, less their secrets. During a deploy those differ.
CREATE TABLE gateways (
  id         uuid PRIMARY KEY,
  address    text NOT NULL,
  tokens     jsonb NOT NULL,
  started_at timestamptz NOT NULL,
  seen_at    timestamptz NOT NULL DEFAULT now()
);
