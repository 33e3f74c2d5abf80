pub enum State {
    Open,
    Shipped { days: u8 },
}

pub struct Order {
    pub customer: String,
    pub prices: Vec<u32>,
    pub state: State,
}

fn largest<T: Copy + Ord>(items: &[T]) -> Option<T> {
    items.iter().copied().max()
}

fn settle(order: Order, note: Option<&str>) -> u32 {
    let most = largest(&order.prices);
    most.unwrap_or(0) + u32::from(note.is_some())
}

#[unsafe(no_mangle)]
pub extern "C" fn start() {
    let order = Order {
        customer: "Ada".into(),
        prices: vec![4, 9, 2],
        state: State::Shipped { days: 3 },
    };
    assert_eq!(settle(order, Some("fragile")), 10);
}
