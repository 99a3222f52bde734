-- Passages that have been replaced or deleted, for as long as their words may be in the file.
CREATE TABLE obsolete (passage INTEGER PRIMARY KEY);

-- How words leave the full-text index is now chosen at each deletion.
DROP TRIGGER passage_removed;

-- With more, the 'merge' command can stop before a merge that it began is finished.
INSERT INTO words (words, rank) VALUES ('usermerge', 2);
