-- Every search asks whether there are any of these.
CREATE INDEX serbian_transcripts ON transcripts (video_id) WHERE meta LIKE '%"language":"sr%';
