//! Search by meaning: one small vector for each passage, all compared in memory.

use super::Index;
use super::file::IndexFile;
use super::words::{Filter, readable};
use crate::database::{Sql, execute, rows};
use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use rusqlite::{Connection, Row};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::Ordering::SeqCst;
use video_mcp_core::Result;

/// How many parts a vector has.
pub const DIMENSIONS: usize = 384;
/// A unit vector's parts are multiplied by this. They seldom reach a third.
const SCALE: f32 = 400.0;
/// Summed in blocks of this many parts, a dot product fills the CPU's vectors. One loop does not.
const BLOCK: usize = 32;
const _: () = assert!(DIMENSIONS.is_multiple_of(BLOCK));

/// An embedding, with one byte for each part.
#[derive(Clone, Copy)]
pub struct Vector([i8; DIMENSIONS]);

impl Vector {
    /// `parts` has [`DIMENSIONS`] values, and a length of one or zero.
    pub fn from_unit(parts: &[f32]) -> Self {
        Self(std::array::from_fn(|index| {
            (parts[index] * SCALE).round() as i8
        }))
    }

    fn cosine(&self, other: &[i16; DIMENSIONS]) -> f32 {
        let block_dot = |(own, other): (&[i8; BLOCK], &[i16; BLOCK])| -> i32 {
            let pairs = own.iter().zip(other);
            pairs.map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
        };
        let blocks = self.0.as_chunks().0.iter().zip(other.as_chunks().0);
        let dot: i32 = blocks.map(block_dot).sum();
        dot as f32 / (SCALE * SCALE)
    }
}

/// In this order a search reads memory only forwards, which the CPU fetches ahead.
#[repr(C)]
struct Cached {
    passage: i64,
    video_hash: u64,
    kind: u8,
    vector: Vector,
}

struct Neighbour {
    passage: i64,
    cosine: f32,
}

/// In order of passage, and topped up from the database at each search.
#[derive(Default)]
pub(super) struct Cache(RwLock<Vec<Cached>>);

impl Cache {
    /// `passages` is in ascending order.
    pub fn forget(&self, passages: &[i64]) {
        let mut cache = self.0.write();
        cache.retain(|cached| passages.binary_search(&cached.passage).is_err());
    }
}

impl Index {
    /// The id and text of the oldest passages that have no vector. Add their vectors in this order.
    pub fn without_vectors(&self, limit: usize) -> Result<Vec<(i64, String)>> {
        let query = "SELECT id, body FROM passages
            WHERE id > (SELECT coalesce(max(passage), 0) FROM vectors) ORDER BY id LIMIT ?";
        let offer = |row: &Row<'_>| {
            let id = row.get(0)?;
            self.last_offered.fetch_max(id, SeqCst);
            Ok((id, readable(row.get_ref(1)?.as_str()?)))
        };
        self.with_file(|file| file.read(|db| rows(db, query, [limit as i64], offer)))
    }

    /// Stores each passage's vector. Passages that have been deleted meanwhile are skipped.
    pub fn put_vectors(&self, vectors: &[(i64, Vector)]) -> Result<()> {
        let statement = "REPLACE INTO vectors SELECT id, ?2 FROM passages WHERE id = ?1";
        let put = |connection: &mut Connection| {
            let db = connection.transaction().sql()?;
            for (passage, vector) in vectors {
                execute(&db, statement, (passage, vector.0.map(i8::cast_unsigned)))?;
            }
            db.commit().sql()
        };
        self.with_file(|file| file.writer.write(put))
    }

    /// Passage ids, nearest first, whose cosine is at least `least`.
    pub fn by_meaning(
        &self,
        query: &Vector,
        least: f32,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<i64>> {
        let query = query.0.map(i16::from);
        let video_hash = filter.video.as_ref().map(|id| hash(id.as_str()));
        let kinds: Vec<u8> = filter.kinds.iter().map(|&kind| kind as u8).collect();
        let is_wanted = |cached: &&Cached| {
            video_hash.is_none_or(|wanted| wanted == cached.video_hash)
                && (kinds.is_empty() || kinds.contains(&cached.kind))
        };
        let compare = |cached: &Cached| Neighbour {
            passage: cached.passage,
            cosine: cached.vector.cosine(&query),
        };
        let mut near: Vec<Neighbour> = self.with_file(|file| {
            self.check_ready()?;
            let cache = topped_up(file)?;
            let compared = cache.iter().filter(is_wanted).map(compare);
            Ok(compared.filter(|near| near.cosine >= least).collect())
        })?;
        near.sort_unstable_by(|a, b| b.cosine.total_cmp(&a.cosine));
        Ok(near.iter().take(limit).map(|near| near.passage).collect())
    }
}

fn topped_up(file: &IndexFile) -> Result<RwLockReadGuard<'_, Vec<Cached>>> {
    let query = "SELECT passage, video_id, kind, vector FROM vectors JOIN passages ON id = passage
        WHERE passage > ? ORDER BY passage";
    let read = |row: &Row<'_>| {
        let bytes: [u8; DIMENSIONS] = row.get(3)?;
        Ok(Cached {
            passage: row.get(0)?,
            video_hash: hash(row.get_ref(1)?.as_str()?),
            kind: row.get(2)?,
            vector: Vector(bytes.map(u8::cast_signed)),
        })
    };
    let mut cache = file.vectors.0.write();
    let last = cache.last().map_or(0, |cached| cached.passage);
    cache.extend(file.read(|db| rows(db, query, [last], read))?);
    Ok(RwLockWriteGuard::downgrade(cache))
}

fn hash(video_id: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(video_id)
}
