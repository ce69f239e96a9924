//! Which object, list, table row and cell each item of a text is in.

use std::ops::Range;

use super::document::Document;
use super::label::Label;
use super::vocabulary::Class;

/// How many enclosing scopes are asked about a number.
const DEEPEST_LOOK: usize = 8;

#[derive(Debug, Default)]
pub(super) struct Scope {
    pub parent: Option<usize>,
    pub shape: Shape,
    /// An object's key, a cell's heading, or the first cell of a row.
    pub label: Label,
    /// What a field such as `name` calls the object.
    pub name: Option<Label>,
    pub has_number: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Shape {
    #[default]
    Object,
    Row,
    Cell,
}

/// The first scope is the whole text.
pub(super) struct Layout {
    pub scopes: Vec<Scope>,
    /// By item.
    pub scope_of: Vec<usize>,
}

impl Layout {
    pub fn of(document: &Document) -> Self {
        let mut layout =
            Self { scopes: vec![Scope::default()], scope_of: vec![0; document.items.len()] };
        let (mut open, mut header) = (Vec::new(), None::<Vec<Label>>);
        for line in document.stretches(0..document.items.len(), |it, at| it.items[at].is_mark("\n"))
        {
            let items = &document.items[line.clone()];
            if items.iter().any(|it| it.is_mark("|")) && !items.iter().any(|it| it.is_mark("{}")) {
                layout.row(document, line, open.last().copied().unwrap_or(0), &mut header);
            } else {
                header = None;
                layout.brackets(document, line, &mut open);
            }
        }
        layout
    }

    /// The item's own scope, then those around it.
    pub fn around(&self, item: usize) -> impl Iterator<Item = usize> + Clone {
        std::iter::successors(Some(self.scope_of[item]), |at| self.scopes[*at].parent)
            .take(DEEPEST_LOOK)
    }

    fn add(&mut self, parent: usize, shape: Shape, label: Label) -> usize {
        self.scopes.push(Scope { parent: Some(parent), shape, label, ..Scope::default() });
        self.scopes.len() - 1
    }

    /// `open` has the scope inside each bracket that is open. A bracket of prose starts no scope.
    fn brackets(&mut self, document: &Document, line: Range<usize>, open: &mut Vec<usize>) {
        for at in line.clone() {
            let (item, current) = (&document.items[at], open.last().copied().unwrap_or(0));
            self.scope_of[at] = current;
            let soon = |marks| document.items[at..].iter().take(5).any(|it| it.is_mark(marks));
            if item.is_mark("{[(") {
                // A repr such as `Money(amount=5)` has its key before the class.
                let is_repr = item.is_mark("(") && document.is_attached(at) && soon("=");
                let key = at - usize::from(is_repr);
                let has_key = document.before(key).is_some_and(|it| it.is_mark(":="));
                let label = if has_key { document.label_before(key, 0) } else { Label::default() };
                let is_data = is_repr || item.is_mark("{") || (item.is_mark("[") && has_key);
                open.push(if is_data { self.add(current, Shape::Object, label) } else { current });
            } else if item.is_mark("}])") {
                open.pop();
            } else if item.is_mark(":=") && current != 0 && self.scopes[current].name.is_none() {
                let key = document.label_before(at + 1, 0);
                if !key.all.is_empty() && document.items[key.all.end - 1].is(Class::Naming) {
                    let start = at
                        + 1
                        + usize::from(document.item(at + 1).is_some_and(|it| it.is_mark("\"")));
                    let end =
                        (start..line.end).take(12).find(|it| document.items[*it].is_mark("\",}"));
                    self.scopes[current].name = end.map(|end| document.label_of(start..end));
                }
            }
        }
    }

    fn row(
        &mut self,
        document: &Document,
        line: Range<usize>,
        parent: usize,
        header: &mut Option<Vec<Label>>,
    ) {
        let has_number =
            |cell: &Range<usize>| document.items[cell.clone()].iter().any(|it| it.is_number());
        // Empty cells count, or the columns after them would shift.
        let mut start = line.start;
        let bars = line.clone().filter(|at| document.items[*at].is_mark("|")).chain([line.end]);
        let cells: Vec<_> = bars.map(|end| std::mem::replace(&mut start, end + 1)..end).collect();
        let is_text = |cell: &&Range<usize>| {
            !has_number(cell) && document.items[(*cell).clone()].iter().any(|it| it.is_content())
        };
        let first = cells.iter().take(3).find(is_text).map(|cell| document.label_of(cell.clone()));
        let row = self.add(parent, Shape::Row, first.unwrap_or_default());
        self.scopes[row].has_number = has_number(&line);
        self.scope_of[line.clone()].fill(row);
        for (column, cell) in cells.iter().enumerate() {
            let heading = header.as_ref().and_then(|header| header.get(column)).cloned();
            let scope = self.add(row, Shape::Cell, heading.unwrap_or_default());
            self.scope_of[cell.clone()].fill(scope);
        }
        header.get_or_insert_with(|| {
            let headings = cells.into_iter().filter(|_| !self.scopes[row].has_number);
            headings.map(|cell| document.label_of(cell)).collect()
        });
    }
}
