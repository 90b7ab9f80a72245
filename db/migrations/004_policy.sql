-- Up Migration

CREATE TABLE policies (
  path       text COLLATE "C" NOT NULL,
  version    integer NOT NULL,
  is_current boolean NOT NULL DEFAULT true,
  document   jsonb NOT NULL,
  author     text NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (path, version)
);
CREATE UNIQUE INDEX policies_current ON policies (path) WHERE is_current;

CREATE TABLE reviews (
  id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  proposal_id bigint NOT NULL REFERENCES proposals,
  head        text NOT NULL,
  reviewer    text NOT NULL,
  decision    text NOT NULL CHECK (decision IN ('approve', 'request-changes')),
  comment     text,
  created_at  timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX reviews_head ON reviews (head);
CREATE INDEX reviews_proposal ON reviews (proposal_id);

-- `statement` is the exact text that was signed, so that anyone can verify it again.
CREATE TABLE attestations (
  id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  proposal_id    bigint NOT NULL REFERENCES proposals,
  path           text COLLATE "C" NOT NULL,
  policy_version integer NOT NULL,
  check_name     text NOT NULL,
  issuer         text NOT NULL,
  subject        text NOT NULL,
  passed         boolean NOT NULL,
  issued_at      timestamptz NOT NULL,
  statement      text NOT NULL,
  signature      text NOT NULL UNIQUE
);
CREATE INDEX attestations_subject ON attestations (subject);
CREATE INDEX attestations_proposal ON attestations (proposal_id);

-- The id is also the fencing token. Leases are taken under the write lock, so ids rise in the order of taking.
CREATE TABLE leases (
  id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  scope      text COLLATE "C" NOT NULL,
  mode       text NOT NULL CHECK (mode IN ('soft', 'exclusive')),
  holder     text NOT NULL,
  reason     text,
  expires_at timestamptz NOT NULL
);
CREATE INDEX leases_scope ON leases (scope);
