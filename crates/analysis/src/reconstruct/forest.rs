//! Puts nodes that each name the node above them in tree order, whatever they name.

use std::num::NonZeroU32;

/// The nodes, each followed by those beneath it, with siblings in their given order.
///
/// A cycle is cut by clearing `above` for one of its nodes: the first that is `weak`, or else the
/// first of all.
pub(crate) fn preorder(above: &mut [Option<usize>], weak: impl Fn(usize) -> bool) -> Vec<usize> {
    cut_cycles(above, weak);
    // Positions count from one, so that zero can stand for the top of the forest.
    let mut first_child = vec![None::<NonZeroU32>; above.len() + 1];
    let mut next_sibling = first_child.clone();
    for (node, parent) in above.iter().enumerate().rev() {
        let first = &mut first_child[parent.map_or(0, |it| it + 1)];
        next_sibling[node + 1] = std::mem::replace(first, NonZeroU32::new(node as u32 + 1));
    }
    let mut order = Vec::with_capacity(above.len());
    let mut pending: Vec<_> = first_child[0].into_iter().collect();
    while let Some(position) = pending.pop().map(|it| it.get() as usize) {
        order.push(position - 1);
        pending.extend(next_sibling[position].into_iter().chain(first_child[position]));
    }
    order
}

pub(crate) fn cut_cycles(above: &mut [Option<usize>], weak: impl Fn(usize) -> bool) {
    // The walk upwards that first reached each node.
    let mut reached_by = vec![usize::MAX; above.len()];
    for start in 0..above.len() {
        let mut at = Some(start);
        while let Some(node) = at.filter(|node| reached_by[*node] == usize::MAX) {
            reached_by[node] = start;
            at = above[node];
        }
        if let Some(entry) = at.filter(|node| reached_by[*node] == start) {
            let ring =
                std::iter::successors(Some(entry), |it| above[*it].filter(|up| *up != entry));
            let cut = ring.min_by_key(|node| (!weak(*node), *node)).unwrap_or(entry);
            above[cut] = None;
        }
    }
}

/// Where each node stands in `order`.
pub(crate) fn positions(order: &[usize]) -> Vec<usize> {
    let mut positions = vec![0; order.len()];
    order.iter().enumerate().for_each(|(position, node)| positions[*node] = position);
    positions
}
