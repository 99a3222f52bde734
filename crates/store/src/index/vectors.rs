//! Search by meaning: one small vector for each passage, all compared in memory.

use super::Index;
use super::words::{Filter, readable};
use crate::database::{Sql, execute, rows};
use parking_lot::RwLock;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use video_mcp_core::Result;

pub const DIMENSIONS: usize = 384;
/// A unit vector's parts are multiplied by this. They seldom reach a third.
const SCALE: f32 = 400.0;

#[derive(Clone, Copy)]
pub struct Vector([i8; DIMENSIONS]);

impl Vector {
    pub fn from_unit(parts: &[f32]) -> Self {
        Self(std::array::from_fn(|index| {
            (parts[index] * SCALE).round() as i8
        }))
    }

    fn cosine(&self, other: &[i16; DIMENSIONS]) -> f32 {
        self.0
            .iter()
            .zip(other)
            .map(|(&a, &b)| i32::from(a) * i32::from(b))
            .sum::<i32>() as f32
            / (SCALE * SCALE)
    }
}

struct Row {
    passage: i64,
    video: u64,
    kind: u8,
    vector: Vector,
}

/// In order of passage, and topped up from the database at each search.
#[derive(Default)]
pub(super) struct Cache(RwLock<Vec<Row>>);

impl Cache {
    pub fn forget(&self) {
        *self.0.write() = Vec::new();
    }
}

fn hash(video_id: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(video_id)
}

impl Index {
    /// The oldest passages that have no vector. Vectors are added in this order.
    pub fn without_vectors(&self, limit: usize) -> Result<Vec<(i64, String)>> {
        let query = "SELECT id, body FROM passages WHERE id > (SELECT coalesce(max(passage), 0) FROM vectors) ORDER BY id LIMIT ?";
        self.read(|db| {
            rows(db, query, [limit as i64], |row| {
                Ok((row.get(0)?, readable(row.get_ref(1)?.as_str()?)))
            })
        })
    }

    pub fn put_vectors(&self, vectors: &[(i64, Vector)]) -> Result<()> {
        self.writer.write(|writer| {
            let db = writer.transaction().sql()?;
            for (passage, vector) in vectors {
                let row = (passage, vector.0.map(|part| part as u8));
                execute(
                    &db,
                    "INSERT OR REPLACE INTO vectors SELECT id, ?2 FROM passages WHERE id = ?1",
                    row,
                )?;
            }
            db.commit().sql()
        })
    }

    /// Passage ids, nearest first, whose cosine is at least `least`.
    pub fn by_meaning(
        &self,
        query: &Vector,
        least: f32,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<i64>> {
        let mut cache = self.vectors.0.write();
        let newer = "SELECT passage, video_id, kind, vector FROM vectors JOIN passages ON id = passage WHERE passage > ? ORDER BY passage";
        let row = |row: &rusqlite::Row<'_>| {
            let vector = Vector(row.get::<_, [u8; DIMENSIONS]>(3)?.map(|part| part as i8));
            Ok(Row {
                passage: row.get(0)?,
                video: hash(row.get_ref(1)?.as_str()?),
                kind: row.get(2)?,
                vector,
            })
        };
        let added =
            self.read(|db| rows(db, newer, [cache.last().map_or(0, |row| row.passage)], row))?;
        cache.extend(added);
        let cache = parking_lot::RwLockWriteGuard::downgrade(cache);

        let (video, query) = (
            filter.video.as_ref().map(|id| hash(id.as_str())),
            query.0.map(i16::from),
        );
        let wanted = |row: &&Row| {
            video.is_none_or(|video| video == row.video)
                && (filter.kinds.is_empty()
                    || filter.kinds.iter().any(|&kind| kind as u8 == row.kind))
        };
        let scored = cache
            .iter()
            .filter(wanted)
            .map(|row| (row.vector.cosine(&query), row.passage));
        let mut near: Vec<(f32, i64)> = scored.filter(|&(cosine, _)| cosine >= least).collect();
        near.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        Ok(near
            .into_iter()
            .take(limit)
            .map(|(_, passage)| passage)
            .collect())
    }
}
