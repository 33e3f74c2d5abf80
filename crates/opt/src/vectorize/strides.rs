//! Accesses that skip elements.
//!
//! Those of one array that fall within a short step are a *group*, such as the two halves of
//! complex numbers. A group's loads read whole vectors and pick their lanes out, and never read
//! past its last element. Its stores are shuffled together and done at the last of them, so they
//! must leave no gap. Any other access goes lane by lane.

use super::emit::{Emitter, Part};
use super::recipe::{Arrangement, Operation, Recipe};
use irmill_analysis::{Evolution, View};
use irmill_ir::*;
use irmill_target::{LaneOp, VectorUnit};

const MAX_FACTOR: i64 = 4;

pub struct Group {
    /// Each access and its element within the step, in the order of the program.
    pub members: Vec<(usize, u32)>,
    /// The access of the first element.
    pub leader: usize,
    /// The elements in a step, and those up to the last that is accessed.
    pub factor: u32,
    pub span: u32,
    pub stores: bool,
}

pub fn form_groups(view: View, evolution: &mut Evolution, unit: VectorUnit, recipe: &mut Recipe) {
    let mut free: Vec<(usize, bool)> = recipe
        .live()
        .filter_map(|(_, node)| match node.operation {
            Operation::Load(access) => Some((access, false)),
            Operation::Store(access) => Some((access, true)),
            _ => None,
        })
        .filter(|&(access, _)| recipe.accesses[access].arrangement == Arrangement::Scattered)
        .collect();
    while let Some(&(first, stores)) = free.first() {
        let own = &recipe.accesses[first];
        let size = own.size() as i64;
        let root = |access: usize| {
            view.env
                .address(view.body, recipe.accesses[access].first.0)
                .base
        };
        let mut near = vec![(first, 0)];
        for &(other, _) in free[1..].iter().filter(|other| other.1 == stores) {
            let access = &recipe.accesses[other];
            let distance = evolution.sub(access.start, own.start);
            let is_alike =
                (access.step, access.element, root(other)) == (own.step, own.element, root(first));
            if let Some(distance) = evolution.as_signed(distance)
                && is_alike
                && distance % size == 0
                && near.iter().all(|&(_, known): &(usize, i64)| {
                    distance.abs_diff(known) < own.step.unsigned_abs()
                })
            {
                near.push((other, distance));
            }
        }
        free.retain(|access| near.iter().all(|member| member.0 != access.0));
        let (leader, lowest) = near
            .iter()
            .copied()
            .min_by_key(|member| member.1)
            .unwrap_or((first, 0));
        let members: Vec<(usize, u32)> = near
            .iter()
            .map(|&(access, distance)| (access, ((distance - lowest) / size) as u32))
            .collect();
        let factor = own.step / size;
        let is_full = || {
            members.len() as i64 == factor
                && (0..factor as u32)
                    .all(|position| members.iter().any(|member| member.1 == position))
        };
        if own.step % size == 0
            && (2..=MAX_FACTOR).contains(&factor)
            && unit.cost(LaneOp::Shuffle, 8 * size as u32).is_some()
            && (!stores || is_full())
        {
            for &(access, _) in &members {
                recipe.accesses[access].arrangement = Arrangement::Grouped(recipe.groups.len());
            }
            let span = 1 + members.iter().map(|member| member.1).max().unwrap_or(0);
            recipe.groups.push(Group {
                members,
                leader,
                factor: factor as u32,
                span,
                stores,
            });
        }
    }
}

/// A vector of lanes of several others, each given as a vector's index and a lane.
fn gather(builder: &mut Builder, vectors: &[Value], picks: &[(usize, u32)]) -> Value {
    let ty = builder.type_of(vectors[0]);
    let length = builder.cx.member_count(ty) as u32;
    let count = picks.len() as u32;
    let mut result = None;
    for (index, pair) in vectors.chunks(2).enumerate() {
        let own = |&(vector, lane): &(usize, u32)| match vector / 2 == index {
            true => lane + length * (vector % 2) as u32,
            false => POISON_LANE,
        };
        let mask: Vec<u32> = picks.iter().map(own).collect();
        let second = pair
            .get(1)
            .copied()
            .unwrap_or_else(|| builder.cx.poison(ty));
        let picked = builder.shuffle(pair[0], second, &mask);
        let choose = |(at, &pick): (u32, &u32)| if pick == POISON_LANE { at } else { count + at };
        let blend: Vec<u32> = (0..).zip(&mask).map(choose).collect();
        result = Some(result.map_or(picked, |earlier| builder.shuffle(earlier, picked, &blend)));
    }
    result.expect("there is a vector")
}

impl Emitter<'_, '_> {
    pub fn load_member(&mut self, access: usize, index: usize, part: &Part) -> Value {
        let recipe = self.recipe;
        let group = &recipe.groups[index];
        let leader = &recipe.accesses[group.leader];
        let total = (self.lanes - 1) * group.factor + group.span;
        let length = self
            .lanes
            .max(16 / leader.size() as u32)
            .min(1 << total.ilog2());
        // The last vector overlaps the one before, to end with the last element.
        let start = |chunk: u32| (chunk * length).min(total - length);
        if !self.loaded.contains_key(&index) {
            let base = self.lane_address(group.leader, part, 0);
            let ty = self.builder.cx.vector_type(leader.element, length);
            let load = |chunk: u32| {
                let address = self
                    .builder
                    .offset(base, (u64::from(start(chunk)) * leader.size()) as i64);
                self.builder.load(ty, address, leader.lane_align())
            };
            let vectors = (0..total.div_ceil(length)).map(load).collect();
            self.loaded.insert(index, vectors);
        }
        let position = group
            .members
            .iter()
            .find(|member| member.0 == access)
            .map_or(0, |member| member.1);
        let pick = |lane: u32| {
            let element = lane * group.factor + position;
            (
                (element / length) as usize,
                element - start(element / length),
            )
        };
        let picks: Vec<_> = (0..self.lanes).map(pick).collect();
        gather(self.builder, &self.loaded[&index], &picks)
    }

    pub fn store_member(&mut self, access: usize, index: usize, value: Value, part: &Part) {
        let recipe = self.recipe;
        let group = &recipe.groups[index];
        self.waiting.insert(access, value);
        if group.members.last().map(|member| member.0) != Some(access) {
            return;
        }
        let mut vectors = vec![value; group.factor as usize];
        for &(member, position) in &group.members {
            vectors[position as usize] = self.waiting[&member];
        }
        let leader = &recipe.accesses[group.leader];
        let base = self.lane_address(group.leader, part, 0);
        for start in (0..group.factor).map(|chunk| chunk * self.lanes) {
            let pick = |element: u32| ((element % group.factor) as usize, element / group.factor);
            let picks: Vec<_> = (start..start + self.lanes).map(pick).collect();
            let chunk = gather(self.builder, &vectors, &picks);
            let address = self
                .builder
                .offset(base, (u64::from(start) * leader.size()) as i64);
            self.builder.store(chunk, address, leader.lane_align());
        }
    }

    pub fn load_lanes(&mut self, index: usize, ty: Type, part: &Part) -> Value {
        let access = &self.recipe.accesses[index];
        let base = self.lane_address(index, part, 0);
        let builder = &mut *self.builder;
        (0..i64::from(self.lanes)).fold(builder.cx.poison(ty), |vector, lane| {
            let address = builder.offset(base, lane * access.step);
            let element = builder.load(access.element, address, access.lane_align());
            builder.insert_element(vector, element, builder.cx.int(Type::I64, lane))
        })
    }

    pub fn store_lanes(&mut self, index: usize, vector: Value, part: &Part) {
        let access = &self.recipe.accesses[index];
        let base = self.lane_address(index, part, 0);
        let builder = &mut *self.builder;
        for lane in 0..i64::from(self.lanes) {
            let element = builder.extract_element(vector, builder.cx.int(Type::I64, lane));
            let address = builder.offset(base, lane * access.step);
            builder.store(element, address, access.lane_align());
        }
    }
}
