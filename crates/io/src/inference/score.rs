//! The score of a schema candidate: the sum of the weights of the terms that apply to it.
//!
//! A weight is roughly a log odds ratio. Scores are comparable between layouts, and a plain table scores 3.

/// A candidate is selected if it scores this much more than every other, and at least `MIN_SELECTED_SCORE`.
pub const MIN_WINNING_MARGIN: f32 = 2.5;
pub const MIN_SELECTED_SCORE: f32 = 0.;
/// A candidate that scores this much less than the best is not listed.
pub const MAX_LISTED_DEFICIT: f32 = 7.;

/// One piece of evidence for or against a candidate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    // Any layout.
    /// The format, or an option that only this layout uses, implies it.
    ImpliedLayout,
    /// The rows lack cells that the layout requires.
    IncompleteRows,
    /// The first row is more likely to be a header than data.
    UnlikelyHeader,
    /// Nothing in the names, the order or the values suggests the key or the list.
    LacksEvidence,
    /// Another column would serve about as well.
    SecondaryColumn,

    // The basket id of the long layout.
    KeyNamedBasket,
    KeyNamedId,
    KeyNamedItem,
    /// Equal ids are adjacent.
    KeyContiguous,
    /// Equal ids are adjacent far more often than by chance.
    KeyClustered,
    /// There are many codes, serial numbers or timestamps.
    KeyIdLike,
    /// It determines a column such as the order's date or total. A second such column counts again.
    KeyDeterminesColumn,

    KeyIsMeasure,
    /// Dates and words name something larger than a basket more often than a basket.
    KeyIsDateOrText,
    /// A likelier key determines it, as an order does its customer.
    KeyIsCoarser,
    /// Its values recur on other days, or for other stores, customers or files.
    KeyReused,
    SingleLineBaskets,
    /// A compound key separates all the lines of its first column.
    KeyIsTooFine,
    /// A few values each have very many lines, as in a categorical column.
    HugeBaskets,

    // The items of the long and list layouts.
    ItemNamed,
    /// The name is that of a product code, or of any name.
    ItemWeaklyNamed,
    ItemIsText,
    /// It determines a column such as a price or a category.
    ItemDeterminesColumn,
    /// The column is a measure, a flag, a person or an id.
    ItemImplausible,
    /// Items repeat within a basket significantly less than by chance.
    ItemRepeatsRarely,
    ItemRepeatsOften,
    /// Each value occurs once, as in a catalogue.
    ItemNeverRecurs,
    /// There are more items than baskets, which suggests that the two columns are swapped.
    ItemsOutnumberBaskets,
    ItemIsList,
    HasQuantity,
    HasTwoColumns,
    /// Several text columns depend on neither the id nor the item. Many such columns count twice.
    HasFreeAttributes,

    // The list layout.
    ListType,
    /// The parts of the cells occur at varying positions.
    ListStructure,
    /// Another column of lists has a name that is more like an item's.
    ListLessNamed,
    /// The separator is a space or a slash, which names contain too.
    WeakSeparator,
    /// The name is a plural, or an item's in a file with no other explanation of its rows.
    ListNamed,
    /// A repeated id or a quantity shows that a row is a line.
    RowsAreLines,

    // The baskets layout.
    /// The same values occur in different columns.
    SharedDomain,
    /// Rows differ in length, and have no gaps.
    RaggedRows,
    NumberedColumns,
    /// There is no header, and every column is a possible item.
    OnlyItems,
    /// Distinctly named columns are variables, unless their values are shared names.
    NamedColumns,
    /// The cells are flags, decimals or dates, repeat within rows, or have gaps between them.
    CellsImplausible,

    // The one-hot layout.
    /// Nearly all columns are indicators.
    MostlyIndicators,
    /// Every column is an indicator, an id or a date.
    OnlyIndicators,
    FewIndicators,
    /// Most quantities are present, as on a rating scale, or all are large, as codes are.
    ImplausibleQuantities,
    /// Other variables lie between the indicators.
    ScatteredIndicators,
    /// Without a header, the items have no names.
    UnnamedIndicators,
    /// Columns that could be attributes are left out.
    UnusedAttributes,

    // The table layout.
    HasAttributes,
    ManyCategories,
    /// There are few attributes, columns of items and quantities, or runs of one serial number.
    UnlikeTable,
}

impl Term {
    fn get_weight(self) -> f32 {
        use Term::*;
        match self {
            ImpliedLayout | ListType => 10.,
            ListStructure => 7.,
            ListNamed => 5.,
            KeyNamedBasket | MostlyIndicators | OnlyIndicators | RaggedRows | OnlyItems | SharedDomain => 4.,
            KeyContiguous | ItemNamed | HasAttributes => 3.,
            ItemWeaklyNamed | HasTwoColumns | NumberedColumns | ManyCategories => 2.,
            KeyClustered | KeyDeterminesColumn | KeyNamedId | ItemIsText | ItemDeterminesColumn
            | ItemRepeatsRarely => 1.5,
            KeyIdLike | HasQuantity => 1.,
            SecondaryColumn | UnlikelyHeader => -0.5,
            KeyIsDateOrText | KeyReused | ItemsOutnumberBaskets | UnlikeTable | UnusedAttributes => -1.5,
            ScatteredIndicators | ImplausibleQuantities | UnnamedIndicators | KeyIsTooFine => -2.,
            KeyIsCoarser | LacksEvidence | HasFreeAttributes | ListLessNamed | WeakSeparator
            | RowsAreLines | FewIndicators => -3.,
            KeyNamedItem | HugeBaskets | ItemRepeatsOften | ItemNeverRecurs => -4.,
            ItemIsList | ItemImplausible | NamedColumns => -5.,
            KeyIsMeasure | SingleLineBaskets => -6.,
            IncompleteRows | CellsImplausible => -9.,
        }
    }
}

/// The terms that apply to a candidate.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Score(Vec<Term>);

impl Score {
    /// Adds each of `terms` that is paired with `true`.
    pub fn with_terms(mut self, terms: impl IntoIterator<Item = (Term, bool)>) -> Self {
        self.0.extend(terms.into_iter().filter(|entry| entry.1).map(|entry| entry.0));
        self
    }

    pub fn without_terms(mut self, terms: &[Term]) -> Self {
        self.0.retain(|term| !terms.contains(term));
        self
    }

    pub fn from_terms(terms: impl IntoIterator<Item = (Term, bool)>) -> Self {
        Self::default().with_terms(terms)
    }

    pub fn has_term(&self, term: Term) -> bool {
        self.0.contains(&term)
    }

    pub fn sum(&self) -> f32 {
        self.0.iter().map(|term| term.get_weight()).sum()
    }
}
