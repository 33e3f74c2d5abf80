//! The names of local values. Each is unique in its function: one that is taken gets a number.

use super::{Kind, Val};
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use std::io::Write;

fn hash(value: &Val) -> u64 {
    FxBuildHasher.hash_one(&value.name[..])
}

impl Val {
    pub fn local_name(self) -> &'static [u8] {
        self.get().name.split_last().map_or(&[], |(_, name)| name)
    }

    pub fn terminated_name(self) -> &'static [u8] {
        if self.name.is_empty() {
            b"\0"
        } else {
            &self.get().name
        }
    }

    /// For a value that is in no function yet, or whose name is known to be free.
    #[inline]
    pub fn give_name(mut self, name: &[u8]) {
        self.name.clear();
        if !name.is_empty() && !self.cx.discards_names && self.ty != irmill_ir::Type::VOID {
            self.name.reserve_exact(name.len() + 1);
            self.name.extend_from_slice(name);
            self.name.push(0);
        }
    }

    pub fn rename(self, name: &[u8]) {
        // The client may pass the old name itself.
        let name = name.to_vec();
        self.open_around_param();
        match &self.kind {
            Kind::Global(state) => { state.module }
                .edit()
                .rename(state.id, self.cx.symbol(&name)),
            Kind::Param(_) | Kind::Block(_) | Kind::Instruction(_) => {
                self.unregister();
                self.give_name(&name);
                self.register();
                self.touch();
            }
            _ => {}
        }
    }

    pub(super) fn register_names(self) {
        self.register();
        self.children().for_each(Val::register);
    }

    pub(super) fn unregister_names(self) {
        self.unregister();
        self.children().for_each(Val::unregister);
    }

    fn register(mut self) {
        let Some(mut function) = self.function().filter(|_| !self.name.is_empty()) else {
            return;
        };
        if function.global().names.is_none() {
            let mut values = function.global().params.clone();
            function.collect_tree(&mut values);
            let mut names = HashTable::new();
            for value in values
                .into_iter()
                .filter(|&value| value != self && !value.name.is_empty())
            {
                names.insert_unique(hash(&value), value, hash);
            }
            function.global_mut().names = Some(names);
        }
        let state = function.global_mut();
        let names = state.names.get_or_insert_default();
        let stem = self.name.len() - 1;
        while let Some(&known) = names.find(hash(&self), |other| other.name == self.name) {
            if known == self {
                return;
            }
            state.last_suffix += 1;
            let mut digits = [0; 11];
            _ = write!(&mut digits[..], "{}", state.last_suffix);
            self.name.truncate(stem);
            self.name
                .extend_from_slice(&digits[..state.last_suffix.ilog10() as usize + 2]);
        }
        names.insert_unique(hash(&self), self, hash);
    }

    fn unregister(self) {
        if let Some(mut function) = self.function()
            && let Some(names) = &mut function.global_mut().names
            && let Ok(entry) = names.find_entry(hash(&self), |&other| other == self)
        {
            entry.remove();
        }
    }
}
