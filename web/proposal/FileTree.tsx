import { useVirtualizer } from '@tanstack/react-virtual';
import { useEffect, useMemo, useRef, type ReactNode } from 'react';
import { Icon } from '../ui/Icon';
import { Plain } from '../ui/text';
import type { ChangedFile } from '../viewers/diff-rows';
import { below, Counts } from '../viewers/DiffLines';

const ROW_PX = 28;

interface FileTreeProps {
  files: ChangedFile[];
  directory: string;
  /** The path of the file that is being read. */
  current?: string;
  isSeen: (file: ChangedFile) => boolean;
  onChoose: (path: string) => void;
}

/** The files in the diff's order. A row with no file begins a folder. */
function rowsOf(files: ChangedFile[], directory: string): { folder: string; file?: ChangedFile }[] {
  const folders = files.map(({ path }) => below(directory, path).replace(/\/?[^/]*$/, ''));
  return folders.flatMap((folder, index) => [
    ...(folder && folder !== folders[index - 1] ? [{ folder }] : []),
    { folder, file: files[index] },
  ]);
}

export function FileTree({ files, directory, current, isSeen, onChoose }: FileTreeProps): ReactNode {
  const rows = useMemo(() => rowsOf(files, directory), [files, directory]);
  const box = useRef<HTMLElement>(null);
  const list = useVirtualizer({
    count: rows.length,
    estimateSize: () => ROW_PX,
    getScrollElement: () => box.current,
    overscan: 5,
    useFlushSync: false,
  });
  const at = rows.findIndex(({ file }) => file && file.path === current);
  useEffect(() => {
    if (at >= 0) list.scrollToIndex(at);
  }, [list, at]);
  return (
    <nav ref={box} className="file-tree wide-only" aria-label="Changed files">
      <div className="rows" style={{ height: list.getTotalSize() }}>
        {list.getVirtualItems().map(({ index, start }) => {
          const { folder = '', file } = rows[index] ?? {};
          return (
            <div key={index} style={{ top: start }}>
              {file ? (
                <button
                  className={folder ? 'quiet inside' : 'quiet'}
                  aria-current={index === at || undefined}
                  title={file.path}
                  onClick={() => onChoose(file.path)}
                >
                  <Icon name={isSeen(file) ? 'check' : 'file'} className={isSeen(file) ? 'good' : 'muted'} />
                  <span className="clip grow">
                    <Plain text={file.path.slice(file.path.lastIndexOf('/') + 1)} />
                  </span>
                  <Counts {...file} />
                </button>
              ) : (
                <div className="folder row muted">
                  <Icon name="folder" />
                  <span className="clip">
                    <Plain text={folder} />
                  </span>
                </div>
              )}
            </div>
          );
        })}
      </div>
    </nav>
  );
}
