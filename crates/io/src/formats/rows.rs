//! Implements [`Source`] for formats whose decoder yields one row at a time.

use std::ops::ControlFlow;

use basketry::Result;

use crate::columns::{BlockMerger, Collector, Columns, Projection, Sample, Source};

const BLOCK_CELLS: usize = 1 << 16;

pub type RowVisitor<'a> = &'a mut dyn FnMut(u64, &[String]) -> ControlFlow<()>;

pub trait RowReader: Send {
    /// Returns a sample with metadata but no rows.
    fn create_empty_sample(&mut self) -> Result<Sample>;

    /// Returns an error if a projected column cannot be read.
    fn validate_projection(&self, _projection: &Projection) -> Result<()> {
        Ok(())
    }
    /// Calls `visitor` with the row number and cells of each row, starting at the first.
    fn visit_rows(&mut self, visitor: RowVisitor) -> Result<()>;
}

impl<F: RowReader> Source for F {
    fn read_sample(&mut self) -> Result<Sample> {
        let mut sample = self.create_empty_sample()?;
        self.visit_rows(&mut |line_number, cells| {
            sample.push_row(line_number, cells);
            if sample.is_full() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(sample)
    }

    fn read_columns(&mut self, projection: &Projection) -> Result<Columns> {
        self.validate_projection(projection)?;
        let (mut collector, mut result) = (Collector::new(projection), Ok(()));
        let merger = BlockMerger::new(projection.column_count(), projection.unpivot.is_some());
        let flush_block = |collector: &mut Collector| {
            merger.look_up_codes(&mut collector.batches);
            merger.append_block(collector)
        };
        self.visit_rows(&mut |line_number, cells| {
            result = collector
                .push_row(line_number, cells, &[])
                .map_err(|error| error.with_context(format_args!("row {line_number}")));
            if result.is_ok() && collector.row_count() * cells.len().max(1) >= BLOCK_CELLS {
                result = flush_block(&mut collector);
            }
            if result.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        result.and_then(|()| flush_block(&mut collector))?;
        Ok(merger.finish())
    }
}
