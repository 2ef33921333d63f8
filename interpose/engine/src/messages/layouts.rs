//! The layouts that our kernel reads. Each is uploaded once, however many datatypes have it.

use onstream_data::Span;
use onstream_data::layout::Layout;
use rustc_hash::FxHashMap;

use super::Engine;
use crate::device::DeviceAddress;
use crate::kernel::View;

const SMALLEST: usize = 256 << 10;
/// So many layouts like the largest fit, and so a step's layouts do not keep pushing each other out.
const LARGEST_THAT_FIT: usize = 8;
/// Beyond this, a full store starts afresh rather than grow.
const ROOMY: usize = 16 << 20;

#[derive(Default)]
pub struct Layouts {
    base: DeviceAddress,
    capacity: usize,
    used: usize,
    places: FxHashMap<u128, u32>,
}

impl Layouts {
    /// `None` if the span has a layout that is not uploaded, or any at all without `MAY_SCATTER`.
    #[inline(always)]
    pub fn view<const MAY_SCATTER: bool>(&self, span: &Span) -> Option<View> {
        match &span.scatter {
            None => Some(View::block(DeviceAddress(span.address), span.len)),
            Some((layout, _)) if MAY_SCATTER => {
                self.places.get(&layout.digest()).map(|&place| View::scattered(span, place))
            }
            Some(_) => None,
        }
    }
}

impl Engine {
    /// Returns its offset in the store, or `None` if there is no memory for it.
    #[cold]
    pub(super) fn upload_layout(&mut self, layout: &Layout) -> Option<u32> {
        let nodes = layout.nodes();
        if self.layouts.used + nodes.len() > self.layouts.capacity {
            let capacity =
                (4 * self.layouts.capacity).clamp(SMALLEST, ROOMY).max(LARGEST_THAT_FIT * nodes.len());
            self.renew_layouts(capacity)?;
        }
        let place = u32::try_from(self.layouts.used).ok()?;
        self.timeline.upload(nodes, self.layouts.base + self.layouts.used).then_some(())?;
        self.layouts.used += nodes.len();
        self.layouts.places.insert(layout.digest(), place);
        Some(place)
    }

    fn renew_layouts(&mut self, capacity: usize) -> Option<()> {
        if self.layouts.used > 0 {
            self.settle();
        }
        if capacity > self.layouts.capacity {
            let base = self.timeline.driver()?.allocate(capacity)?;
            self.free_layouts();
            self.layouts = Layouts { base, capacity, ..Layouts::default() };
            self.timeline.set_layouts(base);
        }
        self.layouts.used = 0;
        self.layouts.places.clear();
        Some(())
    }

    pub(super) fn free_layouts(&mut self) {
        let Layouts { base, capacity, .. } = std::mem::take(&mut self.layouts);
        if capacity > 0 {
            self.free_later(base, &[]);
        }
    }
}
