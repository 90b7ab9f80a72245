import { memo, type ReactNode } from 'react';
import { Icon } from '../ui/Icon';
import { Plain } from '../ui/text';
import type { ChangedFile } from '../viewers/diff-rows';
import { below, Counts } from '../viewers/DiffLines';

interface FileTreeProps {
  files: ChangedFile[];
  directory: string;
  isSeen: (file: ChangedFile) => boolean;
  onChoose: (path: string) => void;
}

/** The files under their folders, in the diff's order. */
export const FileTree = memo(function FileTree({ files, directory, isSeen, onChoose }: FileTreeProps): ReactNode {
  const folderOf = (file?: ChangedFile): string => below(directory, file?.path ?? '').replace(/\/?[^/]*$/, '');
  return (
    <nav className="file-tree wide-only" aria-label="Changed files">
      {files.map((file, index) => (
        <div key={file.encodedPath ?? file.path}>
          {folderOf(file) && folderOf(file) !== folderOf(files[index - 1]) && (
            <div className="folder row muted">
              <Icon name="folder" />
              <span className="clip">
                <Plain text={folderOf(file)} />
              </span>
            </div>
          )}
          <button
            className={folderOf(file) ? 'quiet inside' : 'quiet'}
            title={file.path}
            onClick={() => onChoose(file.path)}
          >
            <Icon name={isSeen(file) ? 'check' : 'file'} className={isSeen(file) ? 'good' : 'muted'} />
            <span className="clip grow">
              <Plain text={file.path.slice(file.path.lastIndexOf('/') + 1)} />
            </span>
            <Counts {...file} />
          </button>
        </div>
      ))}
    </nav>
  );
});
