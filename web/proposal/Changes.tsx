import { useCallback, useMemo, useRef, useState, type ReactNode } from 'react';
import { flushSync } from 'react-dom';
import { Link } from 'wouter';
import { links } from '../data/address';
import { api } from '../data/api';
import { can, useMe } from '../data/session';
import { toast } from '../ui/Dialog';
import { Icon } from '../ui/Icon';
import { useKeys } from '../ui/keys';
import { Empty } from '../ui/states';
import { Badge } from '../ui/text';
import type { ChangedFile, DiffRow } from '../viewers/diff-rows';
import { DiffView, type DiffHandle } from '../viewers/DiffView';
import { FileTree } from './FileTree';
import { useNotes } from './notes';
import type { Detail, Diff, Reading } from './reading';
import type { ThreadData } from './Thread';

interface ChangesProps {
  proposal: Detail;
  diff: Diff;
  reading: Reading;
  threads: ThreadData[];
  /** Only files whose name or change has this text are shown. */
  search: string;
  commentOnAll: () => void;
}

/** The diff's files, with the whole text of each that was asked for. */
function useFiles({ proposal, diff, reading, search }: ChangesProps): [ChangedFile[], (file: ChangedFile) => void] {
  const [whole, setWhole] = useState(new Map<ChangedFile, ChangedFile>());
  const files = useMemo(() => {
    const wanted = search.toLowerCase();
    const found = diff.items.filter(({ path, patch }) => !wanted || `${path}\n${patch}`.toLowerCase().includes(wanted));
    return found.map((file) => whole.get(file) ?? file);
  }, [diff, whole, search]);
  const expand = async (file: ChangedFile): Promise<void> => {
    const query = {
      proposal: proposal.id,
      since: reading.since || undefined,
      path: file.path,
      patch: true,
      context: 1e6,
    };
    const [full] = (await api.call('GET /diff', { query })).items;
    const isSame = full && full.after?.id === file.after?.id && full.before?.id === file.before?.id;
    if (!isSame || full.truncated) throw new Error('This file cannot be shown whole.');
    setWhole((known) => new Map(known).set(file, full));
  };
  return [files, (file) => void expand(file).catch(({ message }: Error) => toast(message))];
}

/** The path of the file at the top of the window, and the listener that keeps track of it. */
function useCurrentFile({ noteShown }: Reading): [string | undefined, (rows: DiffRow[], top?: ChangedFile) => void] {
  const [current, setCurrent] = useState<string>();
  const onShown = useCallback(
    (rows: DiffRow[], top?: ChangedFile) => {
      noteShown(rows);
      setCurrent(top?.path);
    },
    [noteShown],
  );
  return [current, onShown];
}

interface FileActionsProps extends ChangesProps {
  file: ChangedFile;
  hasNotes?: boolean;
  onComment?: () => void;
  onSeen: () => void;
}

function FileActions({ proposal, reading, file, hasNotes, onComment, onSeen }: FileActionsProps): ReactNode {
  const isSeen = reading.isSeen(file);
  return (
    <>
      {hasNotes && isSeen && <Badge tone="warn">Has comments</Badge>}
      {file.after && (
        <Link className="small wide-only" href={links.code(file.path, { proposal: proposal.id })}>
          View
        </Link>
      )}
      {onComment && (
        <button className="quiet" aria-label="Comment on the file" onClick={onComment}>
          <Icon name="comment" />
        </button>
      )}
      <label className="seen row small">
        <input type="checkbox" checked={isSeen} onChange={onSeen} /> Seen
      </label>
    </>
  );
}

export function Changes(props: ChangesProps): ReactNode {
  const { proposal, diff, reading, threads, search, commentOnAll } = props;
  const { isSeen, setSeen } = reading;
  const [current, onShown] = useCurrentFile(reading);
  const [files, expand] = useFiles(props);
  const { noted, renderNotes, onComment } = useNotes(proposal, diff, threads);
  const canComment = can(useMe(), 'push', 'review');
  const view = useRef<DiffHandle>(null);
  const goTo = useCallback((path: string) => view.current?.goTo(path), []);
  const comment = (file: ChangedFile, line?: number): void => {
    setSeen(file, false);
    onComment(file.path, line);
  };
  const markAndGoOn = (file: ChangedFile): void => {
    const wasSeen = isSeen(file);
    flushSync(() => setSeen(file, !wasSeen));
    goTo(((!wasSeen && files.slice(files.indexOf(file) + 1).find((next) => !isSeen(next))) || file).path);
  };
  useKeys({
    v: ['Mark the file as seen, and go to the next', (file = view.current?.file()) => file && markAndGoOn(file)],
    e: ['Show the whole file', (file = view.current?.file()) => file && expand(file)],
    ...(canComment && {
      c: [
        'Comment on the line, the file or the proposal',
        (row = view.current?.cursor) => (row ? comment(row.file, row.line) : commentOnAll()),
      ],
    }),
  });
  const unchanged = reading.since ? 'Its author has changed nothing since that revision' : 'It changes no file';
  if (files.length === 0) return <Empty icon="file" title={search ? 'No file has that text' : unchanged} />;
  const renderActions = (file: ChangedFile): ReactNode => (
    <FileActions
      {...props}
      file={file}
      onSeen={() => markAndGoOn(file)}
      hasNotes={noted?.has(file.path)}
      onComment={canComment ? () => comment(file) : undefined}
    />
  );
  return (
    <div className="changes">
      <FileTree files={files} directory={proposal.path} current={current} isSeen={isSeen} onChoose={goTo} />
      <DiffView
        {...{ files, noted, renderNotes, renderActions }}
        ref={view}
        directory={proposal.path}
        isFolded={isSeen}
        onComment={canComment ? onComment : undefined}
        onExpand={expand}
        onShown={onShown}
      />
    </div>
  );
}
