import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { Item } from '../../client';
import { api, useRead } from '../data/api';
import { usePaged } from '../data/paged';
import { Panel } from '../ui/Panel';
import { Empty, Loaded } from '../ui/states';
import { Ago, Plain, short, Who } from '../ui/text';
import { BY_ID, linkTo, linkToCommit, type Place } from './place';

type Commit = Item<'GET /log'>;

/** `id` is that of the file or tree, so the history is read again when it changes. */
type Props = { place: Place; id?: string };

export function LastCommit({ place, id }: Props): ReactNode {
  const read = async (): Promise<Commit[]> => (await api.call('GET /log', { query: { ...place, limit: 1 } })).items;
  const commit = useRead(['last commit', place, id], read, BY_ID).data?.[0];
  return (
    <div className="last-commit row grow">
      {commit && (
        <>
          <span className="clip">
            <Who name={commit.author.name} />
          </span>
          <Link className="clip muted" href={linkToCommit(commit.id, place)}>
            <Plain text={commit.subject || short(commit.id)} />
          </Link>
          <span className="small muted">
            <Ago time={commit.committer.date} />
          </span>
        </>
      )}
    </div>
  );
}

/** Neighbours that were committed on one day. */
function daysOf(commits: Commit[]): { day: string; commits: Commit[] }[] {
  const days: ReturnType<typeof daysOf> = [];
  for (const commit of commits) {
    const day = new Date(commit.committer.date).toLocaleDateString('en', { dateStyle: 'long' });
    if (days.at(-1)?.day !== day) days.push({ day, commits: [] });
    days.at(-1)?.commits.push(commit);
  }
  return days;
}

export function History({ place, id }: Props): ReactNode {
  const [query, more] = usePaged(
    ['history', place, id],
    (cursor) => api.call('GET /log', { query: { ...place, cursor, limit: 50 } }),
    BY_ID,
  );
  return (
    <Loaded query={query} empty={<Empty title="No commit has changed this path" icon="commit" />}>
      {({ items }) => (
        <>
          {daysOf(items).map(({ day, commits }) => (
            <Panel key={commits.at(-1)?.id} title={day}>
              {commits.map((commit) => (
                <div key={commit.id} className="item">
                  <div className="grow">
                    <Link className="plain" href={linkToCommit(commit.id, place)}>
                      <Plain text={commit.subject || 'No message'} />
                    </Link>
                    <div className="small muted clip">
                      <Who name={commit.author.name} /> · <Ago time={commit.committer.date} />
                    </div>
                  </div>
                  {!place.proposal && (
                    <Link
                      className="small"
                      href={linkTo({ path: place.path, rev: commit.id })}
                      title="Browse the code at this commit"
                    >
                      <code>{short(commit.id)}</code>
                    </Link>
                  )}
                </div>
              ))}
            </Panel>
          ))}
          {more}
        </>
      )}
    </Loaded>
  );
}
