-- Up Migration

-- What the policies make of the files of a change that is too large to walk under the write lock.
-- The key is a digest of the change's trees and commits, and of the policies' versions.
CREATE TABLE studies (
  key      text PRIMARY KEY,
  findings jsonb NOT NULL,
  used_at  timestamptz NOT NULL DEFAULT now()
);

-- ==== Finding proposals without reading them all ====

-- The first files of each active proposal, for warnings of overlap. A name can be too long for an index, so it is hashed.
CREATE TABLE proposal_files (
  file_key    bigint NOT NULL,
  proposal_id bigint NOT NULL,
  PRIMARY KEY (file_key, proposal_id)
);
CREATE INDEX proposal_files_proposal ON proposal_files (proposal_id);

CREATE FUNCTION list_proposal_files() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM proposal_files WHERE proposal_id = NEW.id;
  INSERT INTO proposal_files SELECT DISTINCT hashtextextended(file COLLATE "C", 0), NEW.id FROM unnest(NEW.files) file;
  RETURN NULL;
END $$;
CREATE TRIGGER list_files AFTER INSERT OR UPDATE OF files ON proposals FOR EACH ROW EXECUTE FUNCTION list_proposal_files();

-- What an event has to name to concern a blocked proposal: a proposal's number, a commit, a tree, a directory whose
-- check it waits for, or the word 'lease'.
CREATE TABLE proposal_interests (
  interest    text COLLATE "C" NOT NULL,
  proposal_id bigint NOT NULL,
  PRIMARY KEY (interest, proposal_id)
);
CREATE INDEX proposal_interests_proposal ON proposal_interests (proposal_id);

CREATE FUNCTION list_proposal_interests() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM proposal_interests WHERE proposal_id = NEW.id;
  IF NEW.missing = '[]' THEN RETURN NULL; END IF;
  INSERT INTO proposal_interests SELECT DISTINCT interest, NEW.id FROM (
    SELECT unnest(NEW.commits || ARRAY[NEW.head, NEW.id::text])
    UNION ALL SELECT item->>'proposalId' FROM jsonb_array_elements(NEW.missing) item
    UNION ALL SELECT 'lease' FROM jsonb_array_elements(NEW.missing) item
      WHERE item->>'kind' IN ('lease', 'fence') OR NEW.fence IS NOT NULL
    UNION ALL SELECT candidate->>'tree' FROM jsonb_array_elements(NEW.candidates) candidate
    UNION ALL SELECT jsonb_array_elements_text(coalesce(candidate->'footprint', jsonb_build_array(candidate->'path')))
      FROM jsonb_array_elements(NEW.candidates) candidate WHERE candidate->'checks' <> '[]'
  ) interests (interest) WHERE interest IS NOT NULL;
  RETURN NULL;
END $$;
CREATE TRIGGER list_interests AFTER UPDATE OF missing, candidates, commits, fence ON proposals FOR EACH ROW
  EXECUTE FUNCTION list_proposal_interests();

UPDATE proposals SET files = files, missing = missing WHERE stage = 'active';

CREATE INDEX proposals_active_id ON proposals (id) WHERE stage = 'active';
CREATE INDEX merged_commits_via ON merged_commits (via);

-- ==== Waking blocked proposals ====

-- Blocked proposals to look at again, and from when.
CREATE TABLE wakeups (
  proposal_id bigint PRIMARY KEY,
  due_at      timestamptz NOT NULL
);
CREATE INDEX wakeups_due ON wakeups (due_at, proposal_id);

-- How far the reaper has got in its slow pass over all blocked proposals.
CREATE TABLE wakeup_mark (
  single   boolean PRIMARY KEY DEFAULT true CHECK (single),
  last_id  bigint NOT NULL DEFAULT 0,
  began_at timestamptz NOT NULL DEFAULT now()
);
INSERT INTO wakeup_mark DEFAULT VALUES;
