//! Builds the baskets of one view from the loaded columns.

use std::path::PathBuf;
use std::sync::Arc;

use basketry::{Adjustment, Baskets, Confounder, Design, Error, Labels, Names, Result};
use serde::{Deserialize, Serialize};

use crate::clean::{self, AssembledBaskets, Assembler, BasketAttributes, BasketTimes};
use crate::columns::Columns;
use crate::inference::{ReadPlan, Schema};
use crate::lookup::Lookups;
use crate::{AdjustmentSpec, ColumnChoice, Diagnostic, Layout, Period, ReadOptions, ViewSpec, diagnostic};

/// Baskets, with their groups, times and load report.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dataset {
    /// The baskets.
    pub baskets: Arc<Baskets>,
    /// The group of each basket, if groups are mined separately. Codes are in display order.
    pub groups: Option<Labels>,
    /// The customer of each basket, which is blank if it is anonymous.
    pub customers: Option<Labels>,
    /// The time of each basket, if requested and available.
    pub times: Option<BasketTimes>,
    /// How the input was read and cleaned.
    pub load_report: LoadReport,
}

/// A record of how the input was read and cleaned.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LoadReport {
    /// The input file names, without directories.
    pub source: String,
    /// Paths of the files read, which output must not overwrite.
    pub paths: Vec<PathBuf>,
    /// One statement per inference or cleaning step.
    pub notes: Vec<Diagnostic>,
    /// Options that reproduce this load without inference.
    pub options: ReadOptions,
    /// Whether the basket id column has an integer type.
    pub has_integer_ids: bool,
    /// Whether the customer column has an integer type.
    pub has_integer_customers: bool,
    /// The columns that the test adjusts for.
    pub adjustment: AdjustmentSpec,
}

/// Everything that a view is built from.
pub struct ViewInput {
    pub schema: Arc<Schema>,
    pub plan: ReadPlan,
    pub columns: Columns,
    pub lookups: Lookups,
    pub load_report: LoadReport,
}

/// Names the columns of `plan` that are among `confounders` or are covariates.
fn describe_adjustment(plan: &ReadPlan, confounders: &[Confounder]) -> AdjustmentSpec {
    let [time, store] = [(plan.roles.period, true), (plan.roles.store, false)].map(|(role, is_time)| {
        let role = role.filter(|_| confounders.iter().any(|confounder| confounder.is_time == is_time))?;
        Some(plan.header.format_selector(role.column_index))
    });
    // With its cut points, a covariate has the same ranges on other data.
    let to_expression = |choice: &ColumnChoice| {
        let cut = plan
            .options
            .cut
            .iter()
            .rfind(|cut| choice.column().is_some_and(|column| column.eq_ignore_ascii_case(&cut.column)));
        cut.map_or(choice.to_string(), |cut| format!("{choice}:{}", Period::Cuts(cut.cut_points.clone())))
    };
    AdjustmentSpec { time, store, adjust_for: plan.options.adjust_for.iter().map(to_expression).collect() }
}

impl ViewInput {
    pub fn build_dataset(self, spec: &ViewSpec) -> Result<Dataset> {
        let Self { schema, plan, columns, lookups, mut load_report } = self;
        let (options, notes) = (&spec.options, &mut load_report.notes);
        columns.origins.check_row_widths(&schema.non_data_rows)?;
        notes
            .insert(0, plan.describe(columns.row_count, &schema.sample.format, spec.requirements.needs_time));
        if let row_count @ 1.. = plan.header.title_row_count {
            notes.push(diagnostic!(
                "title_rows_skipped",
                "Skipped {row_count:title row} above the data",
                row_count
            ));
        }
        let mut assembler =
            Assembler { plan: &plan, spec, lookups: &lookups, table: columns, basket_ids: None, notes };
        assembler.select_rows(&schema.non_data_rows)?;
        let AssembledBaskets {
            lists,
            values,
            antecedent_mask,
            ids,
            basket_attributes,
            item_attributes,
            table,
        } = assembler.assemble_baskets()?;
        let BasketAttributes {
            mut groups,
            adjust_for,
            mut confounders,
            mut customers,
            design,
            frequencies,
            mut times,
        } = basket_attributes;
        if let Some(column_index) = plan.roles.customer.filter(|_| customers.is_some()) {
            load_report.options.customer = Some(plan.to_choice(column_index));
            load_report.has_integer_customers = plan.column_hints[column_index].is_integer;
        }
        confounders.retain(|confounder| {
            plan.layout == Layout::Table || confounder.has_several_cells(frequencies.as_deref())
        });
        load_report.adjustment = describe_adjustment(&plan, &confounders);
        let should_ignore_size = plan.layout == Layout::Table || plan.options.is_adjustment_disabled();
        let raw_baskets = clean::RawBaskets {
            lists,
            values,
            antecedent_mask,
            item_attributes,
            design: Design { table, ..design },
        };
        let (baskets, ids) = rayon::join(
            || {
                clean::build_baskets(
                    raw_baskets,
                    plan.has_integer_items,
                    lookups.catalog.as_ref(),
                    spec,
                    notes,
                )
            },
            || ids.map(Arc::<Names>::from),
        );
        let mut baskets =
            baskets?.with_adjustment(Adjustment { should_ignore_size, labels: adjust_for, confounders })?;
        if let Some(frequencies) = frequencies {
            baskets = baskets.with_weights(frequencies)?;
        }
        if let Some(ids) = ids {
            baskets = baskets.with_ids(ids)?;
        }
        if let Some(max_size) = options.max_basket_size {
            let rows = Vec::from_iter(
                (0..baskets.rows().len() as u32).filter(|&row| baskets.basket_size(row as usize) <= max_size),
            );
            notes.push(diagnostic!(
                "large_baskets_removed",
                "Left out {basket_count:basket} with more than {max_size:item} (⟦max_basket_size⟧)",
                basket_count = baskets.rows().len() - rows.len(),
                max_size
            ));
            groups = groups.map(|groups| groups.select_rows(&rows));
            customers = customers.map(|customers| customers.select_rows(&rows));
            times.iter_mut().for_each(|times| {
                times.values = rows.iter().map(|&row| times.values[row as usize]).collect()
            });
            baskets = baskets.select_rows(&rows)?;
        }
        if let Some(customers) = &customers {
            baskets = clean::add_customers(baskets, customers, notes)?;
        }
        if baskets.total() == 0 {
            let steps = Vec::from_iter(notes.iter().map(|note| note.message.render("basket"))).join(". ");
            return Err(Error::data(format!("no basket is left. {steps}")).with_context(&load_report.source));
        }
        // No option value can name a frame, and a result must not keep one alive.
        if load_report.options.join.iter().any(|input| input.as_path().is_none()) {
            (load_report.options.join, load_report.options.join_on) = Default::default();
        }
        Ok(Dataset { baskets: baskets.into(), groups, customers, times, load_report })
    }
}
