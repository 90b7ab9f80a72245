import { useMemo, useRef, useState, type ReactNode } from 'react';
import { Link } from 'wouter';
import { links } from '../data/address';
import { Icon } from '../ui/Icon';
import { useKeys } from '../ui/keys';
import { Rows, type RowsHandle } from '../ui/Rows';
import { ProposalBadge, standingOf, type Proposal } from '../ui/standing';
import { Ago, Badge, Plain, Who } from '../ui/text';
import type { Section } from './sections';

type Row = { key: string; section: Section; isHeading?: true; proposal?: Proposal };

const keyOf = ({ key }: Row): string => key;
const heightOf = ({ isHeading }: Row): number => (isHeading ? 56 : 42);

function rowsOf(section: Section): Row[] {
  const { title, proposals } = section;
  const rows = proposals.map((proposal) => ({ key: `${title} ${proposal.id}`, section, proposal }));
  return [{ key: title, section, isHeading: true }, ...(rows.length > 0 ? rows : [{ key: `no ${title}`, section }])];
}

function Summary({ proposal }: { proposal: Proposal }): ReactNode {
  const { id, title, owner, path, branch, parentId, state, createdAt, updatedAt } = proposal;
  const { icon, tone } = standingOf(proposal);
  return (
    <>
      <Icon name={icon} className={tone} />
      <span className="title row">
        <strong className="clip">
          <Plain text={title} />
        </strong>
        <span className="muted">#{id}</span>
        {branch && (
          <Badge tone="warn">
            <Plain text={branch} />
          </Badge>
        )}
        {parentId && state !== 'integrated' && <Badge>on #{parentId}</Badge>}
      </span>
      <span className="facts">
        <span className="clip">
          <Plain text={path} />
        </span>
        <span className="clip">
          <Who name={owner} />
        </span>
        <span>
          <ProposalBadge proposal={proposal} />
        </span>
        <Ago time={state === 'integrated' ? updatedAt : createdAt} />
      </span>
    </>
  );
}

export function ProposalList({ sections }: { sections: Section[] }): ReactNode {
  const rows = useMemo(() => sections.flatMap(rowsOf), [sections]);
  const list = useRef<RowsHandle>(null);
  const [cursorKey, setCursorKey] = useState<string>();
  const cursor = rows.findIndex(({ key }) => key === cursorKey);
  const wantsFocus = useRef(false);
  const moveTo = (index: number): void => {
    if (index < 0) return;
    wantsFocus.current = true;
    setCursorKey(rows[index]?.key);
    list.current?.scrollToIndex(index);
  };
  const takeFocus = (link: HTMLElement | null): void => {
    if (link && wantsFocus.current) link.focus({ preventScroll: true });
    if (link) wantsFocus.current = false;
  };
  useKeys({
    j: ['Next proposal, which Enter opens', () => moveTo(rows.findIndex((row, at) => at > cursor && row.proposal))],
    k: ['Previous proposal', () => moveTo(rows.findLastIndex((row, at) => at < cursor && row.proposal))],
  });
  return (
    <Rows ref={list} items={rows} keyOf={keyOf} heightOf={heightOf} pinned={cursor}>
      {({ key, section: { title, empty, proposals }, isHeading, proposal }, index) => {
        if (isHeading) {
          return (
            <h2 className="section row">
              {title} <Badge>{proposals.length.toLocaleString('en')}</Badge>
            </h2>
          );
        }
        if (!proposal) return <p className="entry first last muted">{empty}</p>;
        const edges = `${proposal === proposals[0] ? 'first' : ''} ${proposal === proposals.at(-1) ? 'last' : ''}`;
        return (
          <Link
            className={`entry ${edges}`}
            href={links.proposal(proposal.id)}
            ref={index === cursor ? takeFocus : undefined}
            onFocus={() => setCursorKey(key)}
            onBlur={() => wantsFocus.current || setCursorKey(undefined)}
          >
            <Summary proposal={proposal} />
          </Link>
        );
      }}
    </Rows>
  );
}
