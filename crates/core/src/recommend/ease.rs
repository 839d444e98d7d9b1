//! The EASE item-item recommender: ridge regression of each item on the others.
//!
//! The closed form is Steck's, "Embarrassingly Shallow Autoencoders for Sparse Data" (2019). It needs a dense
//! item × item matrix, so it is limited to the `MAX_REGRESSED_ITEMS` most frequent items. For a less frequent
//! item the penalty dominates, so a scaled co-occurrence count approximates the regression.

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};
use rayon::prelude::*;

use crate::{Baskets, Error, Item, Result, job};

/// Maximum number of items in the dense regression.
const MAX_REGRESSED_ITEMS: usize = 4096;
/// Maximum number of sparse weights per item, for pairs outside the dense matrix.
const MAX_NEIGHBORS: usize = 64;
/// The L2 penalty is this times the square root of the regressed items' mean weight.
const PENALTY_SCALE: f32 = 3.;

/// An item recommended by an [`EaseModel`].
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct ModelRecommendation {
    /// The recommended item.
    pub item: Item,
    /// Approximately the probability that a basket with the input items also contains `item`.
    pub score: f32,
    /// The basket item with the largest positive contribution to `score`, if any.
    pub top_contributor: Option<Item>,
}

/// Item-item weights fitted to a set of baskets.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct EaseModel {
    /// Items by descending support count. `item_ranks` is the inverse permutation.
    ranking: Vec<Item>,
    item_ranks: Vec<usize>,
    /// Indexed by rank: column `x` is the contribution of item `x` to the score of each regressed item.
    #[serde(with = "square_matrix")]
    dense_weights: Mat<f32>,
    sparse_weights: Vec<Vec<(u32, f32)>>,
}

/// Serializes a square matrix as a sequence of columns.
mod square_matrix {
    use faer::Mat;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(matrix: &Mat<f32>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((0..matrix.ncols()).map(|column| matrix.col_as_slice(column)))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Mat<f32>, D::Error> {
        let columns = Vec::<Vec<f32>>::deserialize(deserializer)?;
        if columns.iter().any(|column| column.len() != columns.len()) {
            return Err(D::Error::custom("dense_weights is not square"));
        }
        Ok(Mat::from_fn(columns.len(), columns.len(), |row, column| columns[column][row]))
    }
}

impl Baskets {
    /// Fits an [`EaseModel`] to these baskets. It takes no hyperparameters.
    pub fn fit_ease(&self) -> Result<EaseModel> {
        let mut ranking = Vec::from_iter(0..self.items().len() as Item);
        ranking.sort_by_key(|&item| !self.item_counts()[item as usize]);
        let mut item_ranks = vec![0; ranking.len()];
        ranking.iter().enumerate().for_each(|(rank, &item)| item_ranks[item as usize] = rank);
        // Discount a row by 1/√length: co-occurrence in a long basket is less informative.
        let compute_discount = |row: u32| (self.rows()[row as usize].len().max(1) as f32).sqrt().recip();
        let compute_row_weight = |row: u32| self.weight(row) as f32 * compute_discount(row);
        let (regressed_count, compute_item_weight) =
            (ranking.len().min(MAX_REGRESSED_ITEMS), |item: Item| {
                self.tid_list(item).iter().map(|&row| compute_row_weight(row)).sum::<f32>()
            });
        let mean_weight =
            ranking[..regressed_count].iter().map(|&item| compute_item_weight(item)).sum::<f32>()
                / regressed_count.max(1) as f32;
        let penalty = PENALTY_SCALE * mean_weight.max(1.).sqrt();

        job::begin_phase("learning", ranking.len());
        let compute_column = |(sums, touched_ranks): &mut (Vec<f32>, Vec<u32>),
                              (rank, &item): (usize, &Item)| {
            let mut column = vec![0.; if rank < regressed_count { regressed_count } else { 0 }];
            for &row in self.tid_list(item).iter().filter(|&&row| self.weight(row) > 0) {
                let (weight, discount) = (compute_row_weight(row), compute_discount(row));
                for other_rank in
                    self.rows()[row as usize].iter().map(|&other_item| item_ranks[other_item as usize])
                {
                    if let Some(sum) = column.get_mut(other_rank) {
                        *sum += weight;
                    } else if other_rank != rank {
                        touched_ranks.extend((sums[other_rank] == 0.).then_some(other_rank as u32));
                        // Discount again, because the regression would divide the row's weight among its
                        // items.
                        sums[other_rank] += weight * discount;
                    }
                }
            }
            let denominator = penalty + compute_item_weight(item);
            let mut neighbors = Vec::from_iter(touched_ranks.drain(..).map(|other_rank| {
                (other_rank, std::mem::take(&mut sums[other_rank as usize]) / denominator)
            }));
            if neighbors.len() > MAX_NEIGHBORS {
                neighbors
                    .select_nth_unstable_by(MAX_NEIGHBORS, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
                neighbors = neighbors[..MAX_NEIGHBORS].to_vec();
            }
            job::advance_progress(1).map(|()| (column, neighbors))
        };
        let item_results =
            ranking.par_iter().enumerate().map_init(|| (vec![0.; ranking.len()], Vec::new()), compute_column);
        let (columns, sparse_weights): (Vec<_>, Vec<_>) = item_results.collect::<Result<_>>()?;
        // faer panics on allocation failure, so first check that memory for its matrices can be reserved.
        Vec::<f32>::new().try_reserve_exact(4 * regressed_count * regressed_count)?;
        let gram_matrix = Mat::from_fn(regressed_count, regressed_count, |row_index, column_index| {
            columns[column_index][row_index] + if column_index == row_index { penalty } else { 0. }
        });
        drop(columns);
        let mut dense_weights = gram_matrix
            .llt(Side::Lower)
            .map_err(|_| {
                Error::data(format!(
                    "cannot fit the recommender: the {regressed_count} x {regressed_count} item Gram matrix \
                     is not positive definite (penalty {penalty})"
                ))
            })?
            .inverse();
        let scales =
            Vec::from_iter((0..regressed_count).map(|row_index| -1. / dense_weights[(row_index, row_index)]));
        (0..regressed_count).for_each(|column_index| {
            dense_weights
                .col_as_slice_mut(column_index)
                .iter_mut()
                .zip(&scales)
                .for_each(|(weight, scale)| *weight *= scale)
        });
        Ok(EaseModel { ranking, item_ranks, dense_weights, sparse_weights })
    }
}

impl EaseModel {
    /// The items by descending support count.
    pub fn ranked_items(&self) -> &[Item] {
        &self.ranking
    }

    fn dense_column(&self, rank: usize) -> &[f32] {
        if rank < self.dense_weights.ncols() { self.dense_weights.col_as_slice(rank) } else { &[] }
    }

    /// Returns the `top` highest-scoring items not in `basket_items` or `excluded_items`. Ties, including
    /// zero scores, are broken by descending support count.
    pub fn recommend_items(
        &self,
        basket_items: &[Item],
        excluded_items: &[Item],
        top: usize,
    ) -> Vec<ModelRecommendation> {
        let get_rank = |&item: &Item| self.item_ranks[item as usize];
        let mut scores = vec![
            0f32;
            self.ranking.len().min(
                MAX_REGRESSED_ITEMS.max(top.saturating_add(basket_items.len() + excluded_items.len()))
            )
        ];
        let mut sparse_scores = foldhash::HashMap::<usize, f32>::default();
        for source_rank in basket_items.iter().map(get_rank) {
            scores
                .iter_mut()
                .zip(self.dense_column(source_rank))
                .for_each(|(score, weight)| *score += weight);
            for &(target_rank, weight) in &self.sparse_weights[source_rank] {
                *scores
                    .get_mut(target_rank as usize)
                    .unwrap_or_else(|| sparse_scores.entry(target_rank as usize).or_default()) += weight;
            }
        }
        for target_rank in basket_items.iter().chain(excluded_items).map(get_rank) {
            *scores.get_mut(target_rank).unwrap_or_else(|| sparse_scores.entry(target_rank).or_default()) =
                f32::NAN;
        }
        let (mut top_scores, mut score_threshold) = (Vec::<(usize, f32)>::new(), f32::NEG_INFINITY);
        for (target_rank, score) in scores.into_iter().enumerate().chain(sparse_scores) {
            if score >= score_threshold {
                top_scores.insert(
                    top_scores.partition_point(|entry| {
                        entry.1 > score || entry.1 == score && entry.0 < target_rank
                    }),
                    (target_rank, score),
                );
                top_scores.truncate(top);
                score_threshold =
                    top_scores.get(top.wrapping_sub(1)).map_or(score_threshold, |last_entry| last_entry.1);
            }
        }
        let build_recommendation = |(target_rank, score): (usize, f32)| {
            let get_contribution = |source_rank: usize| {
                self.dense_column(source_rank).get(target_rank).copied().or_else(|| {
                    Some(
                        self.sparse_weights[source_rank]
                            .iter()
                            .find(|neighbor| neighbor.0 as usize == target_rank)?
                            .1,
                    )
                })
            };
            let contributions = basket_items.iter().filter_map(|item| {
                Some((*item, get_contribution(get_rank(item)).filter(|&contribution| contribution > 0.)?))
            });
            ModelRecommendation {
                item: self.ranking[target_rank],
                score,
                top_contributor: contributions
                    .max_by(|a, b| a.1.total_cmp(&b.1))
                    .map(|contribution| contribution.0),
            }
        };
        top_scores.into_iter().map(build_recommendation).collect()
    }
}
