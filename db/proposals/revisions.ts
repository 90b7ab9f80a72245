import type { Oid } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import type { Superseded } from '../../core/proposals/waits';
import { all, maybe, run, sql, type Db, type Tx } from '../sql';
import type { Head, Proposal, ProposalStatus } from './proposals';

export interface Revision extends Omit<Head, 'files'> {
  number: number;
  pusher: string;
  createdAt: Date;
}

/** Oldest first, from just after the number `after`. */
export function pageOfRevisions(db: Db, proposalId: number, after: number, limit: number): Promise<Revision[]> {
  return all(
    db,
    sql`SELECT * FROM proposal_revisions WHERE proposal_id = ${proposalId} AND number > ${after}::bigint
        ORDER BY number LIMIT ${limit}`,
  );
}

/** The latest revision that has this number, or whose head begins like this. */
export function findRevision(
  db: Db,
  proposalId: number,
  { number, prefix }: { number?: number; prefix?: string },
): Promise<Revision | undefined> {
  return maybe(
    db,
    sql`SELECT * FROM proposal_revisions WHERE proposal_id = ${proposalId} AND (number = ${number} OR starts_with(head, ${prefix}))
        ORDER BY number DESC LIMIT 1`,
  );
}

/** A proposal with those below it, down to the first that has ended, and the active ones above it. Lowest first. */
export function findStack(
  db: Db,
  id: number,
  most: number,
): Promise<Pick<ProposalStatus, 'id' | 'state' | 'title' | 'parentId'>[]> {
  return all(
    db,
    sql`WITH RECURSIVE below AS (
          SELECT id, parent_id, stage, 0 AS height FROM proposals WHERE id = ${id}
          UNION ALL
          SELECT parent.id, parent.parent_id, parent.stage, height - 1 FROM below JOIN proposals parent ON parent.id = below.parent_id
          WHERE (below.stage = 'active' OR height = 0) AND -height < ${most}
        ), above AS (
          SELECT ${id}::bigint AS id, 0 AS height
          UNION ALL
          SELECT child.id, height + 1 FROM above JOIN proposals child ON child.parent_id = above.id WHERE child.stage = 'active'
        )
        SELECT id, state, title, parent_id FROM proposal_states JOIN (
          SELECT id, height FROM below UNION (SELECT id, height FROM above LIMIT ${most})
        ) members USING (id) ORDER BY height, id`,
  );
}

/** A proposal that has something in common with a push. */
export interface Kin extends ProposalStatus {
  /** The pushed commits that it has had for its head. */
  heads: Oid[];
  isObjected: boolean;
  /** Its parent is active, and has the same owner. */
  parentWaits: boolean;
}

export interface KinQuery {
  path: RepoPath;
  branch?: string;
  owner: string;
  /** The pushed commits, the head among them. */
  commits: Oid[];
  stamps: string[];
  /** Given for one commit with no change id. It only saves work, by ruling out proposals that share just its stamp. */
  sole?: Pick<Head, 'files' | 'title' | 'base'>;
  named?: number;
  topic?: string;
  limit: number;
}

/** The owner's active proposals that a push may update, and anyone's that it builds on. The likeliest come first. */
export function findKin(
  db: Db,
  { path, branch, owner, commits, stamps, sole, named, topic, limit }: KinQuery,
): Promise<Kin[]> {
  return all(
    db,
    sql`WITH built_on AS (SELECT proposal_id AS id, head FROM proposal_revisions WHERE head = ANY (${commits}))
        SELECT kin.*, ARRAY(SELECT head FROM built_on WHERE id = kin.id) AS heads,
               EXISTS (
                 SELECT FROM proposals WHERE id = kin.parent_id AND stage = 'active' AND owner = kin.owner
               ) AS parent_waits,
               missing @> '[{"kind": "changes"}]' OR EXISTS (
                 SELECT FROM reviews WHERE proposal_id = kin.id AND decision = 'request-changes' AND lifted_by IS NULL
                                       AND (hold OR head = kin.head OR kin.integration_id IS NULL)
               ) AS is_objected
        FROM proposal_states kin
        WHERE path = ${path} AND branch IS NOT DISTINCT FROM ${branch} AND id = ANY (ARRAY(
          SELECT id FROM built_on UNION SELECT ${named}::bigint UNION
          SELECT id FROM proposals WHERE stage = 'active' AND path = ${path} AND owner = ${owner} AND (
            topic = ${topic} OR coalesce(stamps && ${stamps}, true)
              AND (${!sole} OR cardinality(commits) > 1 OR files && ${sole?.files} OR files = ${sole?.files}
                   OR title = ${sole?.title} AND base <> ${sole?.base})
          )
        ))
        ORDER BY (id = ${named} OR topic = ${topic}) IS TRUE DESC, head = ANY (${commits}) DESC, id DESC LIMIT ${limit}`,
  );
}

/** Of the owner's latest proposals, those that have landed and may have a child of this commit. */
export function findLandedOn(
  db: Db,
  path: RepoPath,
  owner: string,
  parent: Oid,
): Promise<Pick<Proposal, 'id' | 'commits'>[]> {
  return all(
    db,
    sql`SELECT id, commits FROM (
          SELECT id, stage, base, head, commits FROM proposals WHERE path = ${path} AND owner = ${owner} ORDER BY id DESC LIMIT 128
        ) own WHERE stage = 'integrated' AND head <> ${parent} AND (base = ${parent} OR ${parent} = ANY (commits)) LIMIT 4`,
  );
}

/** The owner's active proposals that are stacked on one of these, and are not among them. */
export function findChildren(db: Db, owner: string, ids: number[]): Promise<Pick<Proposal, 'id' | 'parentId'>[]> {
  return all(
    db,
    sql`SELECT id, parent_id FROM proposals
        WHERE parent_id = ANY (${ids}) AND id <> ALL (${ids}) AND stage = 'active' AND owner = ${owner} ORDER BY id LIMIT 5`,
  );
}

/**
 * The commits that a proposal has only because it was built on another. That one's head lies below its own, or is the
 * same and came first. Dropping them supersedes nothing.
 */
export async function findBorrowed(db: Db, { id, path, head, commits }: Proposal): Promise<Oid[]> {
  const found = await all<{ commit: Oid }>(
    db,
    sql`SELECT DISTINCT unnest(revision.commits) AS commit
        FROM proposal_revisions revision JOIN proposals ON id = proposal_id
        WHERE revision.head = ANY (${commits}) AND path = ${path} AND stage <> 'closed' AND id <> ${id}
          AND (revision.head <> ${head} OR id < ${id})`,
  );
  return found.map(({ commit }) => commit);
}

/** Records what a new revision has dropped, and forgets what it has brought back. */
export async function saveSuperseded(tx: Tx, proposalId: number, dropped: Oid[], present: Oid[]): Promise<void> {
  await run(
    tx,
    sql`WITH restored AS (DELETE FROM superseded_commits WHERE proposal_id = ${proposalId} AND commit = ANY (${present}))
        INSERT INTO superseded_commits SELECT unnest(${dropped}::text[]), ${proposalId} ON CONFLICT DO NOTHING`,
  );
}

/** Makes whoever pushed these commits an author of the proposal for good. */
export async function keepAuthorsOf(tx: Tx, proposalId: number, commits: Oid[]): Promise<void> {
  await run(
    tx,
    sql`UPDATE proposals SET authors = authors || coalesce((
          SELECT jsonb_agg(DISTINCT author) FROM commit_pushers, jsonb_build_object('name', name, 'kind', kind) author
          WHERE commit = ANY (${commits}) AND NOT authors @> jsonb_build_array(author)
        ), '[]') WHERE id = ${proposalId}`,
  );
}

/** A proposal that was closed has no later revision to wait for. */
export function findSuperseded(db: Db, commits: Oid[]): Promise<Superseded[]> {
  return all(
    db,
    sql`SELECT commit, proposal_id, stage FROM superseded_commits, LATERAL (
          SELECT stage FROM proposals WHERE id = proposal_id OFFSET 0
        ) dropper WHERE commit = ANY (${commits}) AND stage <> 'closed' ORDER BY proposal_id`,
  );
}
