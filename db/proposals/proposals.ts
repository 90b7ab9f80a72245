import type { Oid } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import type { Author } from '../../core/policy/evaluate';
import type { Missing } from '../../core/policy/ruling';
import type { Override } from '../../core/proposals/override';
import { headRef, mergeRef, type Candidate, type ProposalState, type Provenance } from '../../core/proposals/rules';
import type { Refusal } from '../../core/refusal';
import { prefixesOf, type Reader } from '../../core/scopes';
import type { ByteString } from '../../core/text';
import { all, json, maybe, one, run, sql, type Db, type Tx } from '../sql';

/** A head as it was published. */
export interface Head {
  head: Oid;
  title: string;
  base: Oid | null;
  commits: Oid[];
  files: ByteString[];
}

/** Where a proposal stands among its owner's others. */
export interface Place {
  /** Its `base` is then its parent's head, and its commits and files are its own alone. */
  stacked: boolean;
  parentId: number | null;
  /** A push does not ask for it to land. */
  keepsDraft: boolean;
}

/** `stamps` are what a rewrite of its commits would keep. */
type Version = Head & Place & { stamps: string[] };

export interface Proposal extends Head, Place {
  id: number;
  path: RepoPath;
  /** The protected branch that it is for. Null stands for main. */
  branch: string | null;
  owner: string;
  topic: string | null;
  stage: 'active' | 'integrated' | 'closed';
  revision: number;
  /** Its owners, and whoever pushed commits that it has since rewritten. */
  authors: Author[];
  closedReason: string | null;
  provenance: Provenance | null;
  /** Who has asked for this head to land. */
  integrators: string[];
  fence: number | null;
  integrationId: string | null;
  missing: Missing[];
  candidates: Candidate[];
  override: Override | null;
  landedCommit: Oid | null;
  createdAt: Date;
  updatedAt: Date;
}

export interface ProposalStatus extends Proposal {
  state: ProposalState;
  refusal: Refusal | null;
}

export interface ProposalFilter {
  reader: Reader;
  /** At this directory or below it. */
  path?: RepoPath;
  state?: ProposalState | 'active';
  owner?: string;
  /** The last id of the page before. */
  cursor?: number;
  limit: number;
}

export function findProposal(db: Db, id: number): Promise<ProposalStatus | undefined> {
  return maybe(db, sql`SELECT * FROM proposal_states WHERE id = ${id}`);
}

export function readProposal(db: Db, id: number): Promise<ProposalStatus> {
  return one(db, sql`SELECT * FROM proposal_states WHERE id = ${id}`);
}

/** Newest first. */
export function listProposals(
  db: Db,
  { reader, path, state, owner, cursor, limit }: ProposalFilter,
): Promise<ProposalStatus[]> {
  return all(
    db,
    sql`SELECT * FROM proposal_states
        WHERE id < ${cursor ?? Number.MAX_SAFE_INTEGER} AND starts_with(path || '/', rtrim(${path ?? '/'}, '/') || '/')
          AND coalesce(${state} IN (state, stage), true) AND coalesce(owner = ${owner}, true)
          AND path || '/' ^@ ANY (${prefixesOf(reader)}::text[])
        ORDER BY id DESC LIMIT ${limit}`,
  );
}

export function findIntegratedHeads(db: Db, path: RepoPath, ids: number[]): Promise<Pick<Proposal, 'id' | 'head'>[]> {
  return all(
    db,
    sql`SELECT id, head FROM proposals WHERE id = ANY (${ids}) AND path = ${path} AND stage = 'integrated'`,
  );
}

/** For correctness: every change to a proposal holds its row, so a late update finds that it has landed. */
export function lockProposals(tx: Tx, ids: number[]): Promise<Proposal[]> {
  return all(tx, sql`SELECT * FROM proposals WHERE id = ANY (${ids}) ORDER BY id FOR NO KEY UPDATE`);
}

/** Opens a proposal at its first revision. Undefined if another push has just taken the topic. */
export function insertProposal(
  tx: Tx,
  { path, branch, owner, topic }: Pick<Proposal, 'path' | 'branch' | 'topic'> & { owner: Author },
  { head, title, base, commits, files, stamps, stacked, parentId, keepsDraft }: Version,
): Promise<Proposal | undefined> {
  return maybe(
    tx,
    sql`WITH opened AS (
          INSERT INTO proposals (path, branch, owner, topic, head, title, base, commits, files, authors, stamps, stacked, parent_id, keeps_draft)
          VALUES (${path}, ${branch}, ${owner.name}, ${topic}, ${head}, ${title}, ${base}, ${commits}, ${files},
                  ${json([{ name: owner.name, kind: owner.kind }])}, ${stamps}, ${stacked}, ${parentId}, ${keepsDraft})
          ON CONFLICT DO NOTHING RETURNING *
        ), kept AS (
          INSERT INTO proposal_revisions SELECT id, 1, head, base, commits, title, owner FROM opened
        )
        SELECT * FROM opened`,
  );
}

/** Gives a proposal its next revision. */
export function replaceHead(tx: Tx, id: number, version: Version): Promise<Proposal> {
  const { head, title, base, commits, files, stamps, stacked, parentId, keepsDraft } = version;
  return one(
    tx,
    sql`WITH updated AS (
          UPDATE proposals
          SET head = ${head}, title = ${title}, base = ${base}, commits = ${commits}, files = ${files}, provenance = NULL,
              integrators = '{}', fence = NULL, integration_id = NULL, missing = '[]', candidates = '[]',
              stamps = ${stamps}, stacked = ${stacked}, parent_id = ${parentId}, keeps_draft = ${keepsDraft},
              revision = revision + 1, updated_at = now()
          WHERE id = ${id} RETURNING *
        ), kept AS (
          INSERT INTO proposal_revisions
          SELECT id, (SELECT coalesce(max(number), 0) + 1 FROM proposal_revisions WHERE proposal_id = ${id}),
                 head, base, commits, title, owner
          FROM updated
        )
        SELECT * FROM updated`,
  );
}

/** For the same head in another place, as when a push makes a stack of what were topics. */
export function savePlace(tx: Tx, id: number, version: Version): Promise<Proposal> {
  const { base, commits, files, stamps, stacked, parentId, keepsDraft } = version;
  return one(
    tx,
    sql`UPDATE proposals
        SET base = ${base}, commits = ${commits}, files = ${files}, stamps = ${stamps}, stacked = ${stacked},
            parent_id = ${parentId}, keeps_draft = ${keepsDraft}, revision = revision + 1, updated_at = now()
        WHERE id = ${id} RETURNING *`,
  );
}

export async function noteIntegration(
  tx: Tx,
  { id, integrationId, integrators, fence }: Pick<Proposal, 'id' | 'integrationId' | 'integrators' | 'fence'>,
): Promise<void> {
  await run(
    tx,
    sql`UPDATE proposals SET integration_id = ${integrationId}, integrators = ${integrators}, fence = ${fence},
                             keeps_draft = false, revision = revision + 1, updated_at = now()
        WHERE id = ${id}`,
  );
}

/** The former owner stays an author. The topic goes if the new owner has a proposal with it. */
export async function saveOwner(tx: Tx, id: number, { name, kind }: Author): Promise<void> {
  await run(
    tx,
    sql`UPDATE proposals adopted
        SET owner = ${name}, fence = NULL, revision = revision + 1, updated_at = now(),
            authors = CASE WHEN authors @> ${json([{ name }])} THEN authors ELSE authors || ${json([{ name, kind }])} END,
            topic = (SELECT adopted.topic WHERE NOT EXISTS (
              SELECT FROM proposals WHERE stage = 'active' AND path = adopted.path AND owner = ${name} AND topic = adopted.topic
            ))
        WHERE id = ${id}`,
  );
}

export async function saveProvenance(tx: Tx, id: number, provenance: Provenance): Promise<void> {
  await run(
    tx,
    sql`UPDATE proposals SET provenance = ${json(provenance)}, revision = revision + 1, updated_at = now() WHERE id = ${id}`,
  );
}

export async function saveOverride(tx: Tx, id: number, override: Override | null): Promise<void> {
  await run(tx, sql`UPDATE proposals SET override = ${override && json(override)} WHERE id = ${id}`);
}

export async function saveBlock(tx: Tx, id: number, missing: Missing[], candidates: Candidate[]): Promise<void> {
  await run(
    tx,
    sql`UPDATE proposals SET missing = ${json(missing)}, candidates = ${json(candidates)},
                             revision = revision + 1, updated_at = now()
        WHERE id = ${id}`,
  );
}

/** Integrated if a commit is given, else closed. Its refs go, so it no longer holds objects or a view. */
export async function endProposal(
  tx: Tx,
  { id, path, candidates }: Proposal,
  landedCommit?: Oid,
  closedReason?: string,
): Promise<void> {
  await run(
    tx,
    sql`WITH unserved AS (
          DELETE FROM refs WHERE path = ANY (${[path, ...candidates.map((candidate) => candidate.path)]})
                             AND name = ANY (${[headRef(id), mergeRef(id)]})
        ), moot AS (
          UPDATE reviews SET file_keys = NULL WHERE proposal_id = ${id} AND file_keys IS NOT NULL AND ${Boolean(landedCommit)}
        )
        UPDATE proposals
        SET stage = ${landedCommit ? 'integrated' : 'closed'}, landed_commit = ${landedCommit}, files = '{}',
            closed_reason = ${closedReason}, stamps = '{}', missing = '[]', candidates = '[]', revision = revision + 1, updated_at = now()
        WHERE id = ${id}`,
  );
}

export interface Overlap {
  id: number;
  owner: string;
  file: ByteString;
}

/** Some of the other proposals that may yet land and touch one of these files. Those it builds on do not count. */
export function findOverlaps(
  db: Db,
  reader: Reader,
  branch: string | null,
  except: number[],
  { files, commits }: Head,
  limit: number,
): Promise<Overlap[]> {
  return all(
    db,
    sql`SELECT DISTINCT ON (id) id, owner, file FROM unnest(${files}::text[]) file, LATERAL (
          SELECT id, owner FROM proposal_files, LATERAL (
            SELECT id, owner, state, head, branch, path FROM proposal_states WHERE id = proposal_id OFFSET 0
          ) other
          WHERE file_key = hashtextextended(file COLLATE "C", 0)
            AND state <> 'rejected' AND id <> ALL (${except}) AND head <> ALL (${commits})
            AND branch IS NOT DISTINCT FROM ${branch}
            AND path || '/' ^@ ANY (${prefixesOf(reader)}::text[])
          ORDER BY proposal_id LIMIT ${limit}
        ) sharing ORDER BY id, file LIMIT ${limit}`,
  );
}

export async function findAbandoned(db: Db, idleSeconds: number): Promise<number[]> {
  const query = sql`SELECT id FROM proposal_states WHERE stage = 'active' AND state = 'rejected'
                      AND updated_at < now() - make_interval(secs => ${idleSeconds})`;
  return (await all<{ id: number }>(db, query)).map(({ id }) => id);
}
