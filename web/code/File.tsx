import { useMemo, useState, type ReactNode } from 'react';
import { Link } from 'wouter';
import type { Item } from '../../client';
import { links, useParam } from '../data/address';
import { api, useRead } from '../data/api';
import { namesOf } from '../data/paths';
import { Empty, Failed, Loaded } from '../ui/states';
import { Ago, Plain, short } from '../ui/text';
import { CodeView } from '../viewers/CodeView';
import { Picture, useContents } from './contents';
import { Document, isMarkdown } from './Document';
import { LastCommit } from './History';
import { BY_ID, downloadOf, linkToCommit, sizeOf, type Blob, type Place } from './place';

type Range = Item<'GET /blame'>;

/** Beside the first line of a range: the proposal that landed it, or else its commit. */
function Blamed({ range, place }: { range?: Range; place: Place }): ReactNode {
  if (!range) return <span className="blame" />;
  const { proposalId, commit, subject, author, requester } = range;
  return (
    <Link
      className="blame first"
      href={proposalId ? links.proposal(proposalId) : linkToCommit(commit, place)}
      title={`${subject}\n${requester ?? author.name}`}
    >
      <span className="accent">{proposalId ? `#${proposalId}` : short(commit)}</span>
      <span className="grow clip wide-only">
        <Plain text={subject} />
      </span>
      <span className="muted wide-only">
        <Ago time={author.date} />
      </span>
    </Link>
  );
}

function Source({
  place,
  id,
  text,
  hasBlame,
}: {
  place: Place;
  id: string;
  text: string;
  hasBlame: boolean;
}): ReactNode {
  const [line, setLine] = useParam('line');
  const blame = useRead(['blame', place, id], () => api.all('GET /blame', { query: place }), {
    ...BY_ID,
    keepLast: false,
    enabled: hasBlame,
  });
  const starts = useMemo(() => new Map(blame.data?.map((range) => [range.first, range])), [blame.data]);
  return (
    <>
      {hasBlame && <Failed error={blame.error} retry={blame.refetch} />}
      {hasBlame && blame.isPending && (
        <p className="item muted" role="status">
          Finding what landed each line…
        </p>
      )}
      <CodeView
        path={place.path}
        text={text}
        line={Number(line) || undefined}
        onLine={(chosen) => setLine(String(chosen))}
        gutter={hasBlame ? (number) => <Blamed range={starts.get(number)} place={place} /> : undefined}
      />
    </>
  );
}

export function File({ place, blob, hasBlame }: { place: Place; blob: Blob; hasBlame: boolean }): ReactNode {
  const contents = useContents(place, blob.id);
  const [line] = useParam('line');
  const [wantsSource, setWantsSource] = useState(Boolean(line));
  const name = namesOf(place.path).at(-1) ?? '';
  const hasTwoForms = !hasBlame && contents.data?.text !== undefined && (isMarkdown(name) || contents.data.picture);
  return (
    <section className="card panel source" aria-label="File">
      <header className="row wrap">
        <LastCommit place={place} id={blob.id} />
        <span className="small muted">{sizeOf(blob.size)}</span>
        {hasTwoForms && (
          <button aria-pressed={wantsSource} onClick={() => setWantsSource(!wantsSource)}>
            Source
          </button>
        )}
        <a href={downloadOf(place)} download={name}>
          Download
        </a>
      </header>
      <Loaded query={contents}>
        {({ text, picture }) => {
          const isSource = text !== undefined && (hasBlame || wantsSource);
          if (text === '') return <Empty title="This file is empty" icon="file" />;
          if (picture && !isSource)
            return (
              <div className="picture">
                <Picture picture={picture} alt={name} />
              </div>
            );
          if (text === undefined) return <Empty title="This file is binary, or too large to show" icon="file" />;
          if (isMarkdown(name) && !isSource) return <Document place={place} text={text} />;
          return <Source place={place} id={blob.id} text={text} hasBlame={hasBlame} />;
        }}
      </Loaded>
    </section>
  );
}
