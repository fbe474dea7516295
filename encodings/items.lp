% Finds the instances that each item of a constraint matches.
%
% Reads    item/2, and the casts of instances.lp
% Derives  matches(Slot, Instance)   Slot is (Item, Binding): an item with an entity for each of its own qualifiers
%
% An Item is (Process, Arguments), a list of any, entity(Name) and qualifier(Name).
% A Binding is () or (Binding, Qualifier, Entity), with the qualifiers in alphabetical order.

#defined item/2.

% Take each item's arguments apart.
arguments_from((Process, Arguments), 1, Arguments) :- item(_, (Process, Arguments)).
arguments_from(Item, Role + 1, Rest) :- arguments_from(Item, Role, (_, Rest)).
qualifier_on(Item, Role, Qualifier) :- arguments_from(Item, Role, (qualifier(Qualifier), _)).
entity_on(Item, Role, Entity) :- arguments_from(Item, Role, (entity(Entity), _)).

% A role admits the entity that the item names, or else any.
admits_in(Item, Role, Entity) :- entity_on(Item, Role, Entity).
admits_in((Process, Arguments), Role, Entity) :-
    arguments_from((Process, Arguments), Role, _), not entity_on((Process, Arguments), Role, _),
    role(Process, Role, Type), entity(Entity, Type).

% Fill the item's roles from the last to the first.
admits_from(Item, Role, ()) :- arguments_from(Item, Role, ()).
admits_from(Item, Role, (Entity, Rest)) :- admits_from(Item, Role + 1, Rest), admits_in(Item, Role, Entity).

% Roles with the same qualifier take the same entity.
same_qualifier(Item, Role, Later) :-
    qualifier_on(Item, Role, Qualifier), qualifier_on(Item, Later, Qualifier), Role < Later.
qualifier_clash(Item, Entities) :-
    same_qualifier(Item, Role, Later), admits_from(Item, 1, Entities),
    entity_at(Entities, Role, Entity), not entity_at(Entities, Later, Entity).

% Put in order the qualifiers of each owner, an item or a whole constraint. #inf stands before the first.
has_qualifier(Item, Qualifier) :- qualifier_on(Item, _, Qualifier).
has_qualifier(Constraint, Qualifier) :- item(Constraint, Item), qualifier_on(Item, _, Qualifier).
next_qualifier(Owner, Previous, Qualifier) :-
    has_qualifier(Owner, Qualifier), Previous = #max { Other : has_qualifier(Owner, Other), Other < Qualifier }.
qualifier_owner(Constraint; Item) :- item(Constraint, Item).
last_qualifier(Owner, Last) :- qualifier_owner(Owner), Last = #max { Qualifier : has_qualifier(Owner, Qualifier) }.

% Read off, one qualifier at a time, the binding under which the item matches a cast.
read_up_to((Process, Arguments), Entities, #inf, ()) :-
    admits_from((Process, Arguments), 1, Entities), valid_cast(Process, Entities),
    not qualifier_clash((Process, Arguments), Entities).
read_up_to(Item, Entities, Qualifier, (Binding, Qualifier, Entity)) :-
    read_up_to(Item, Entities, Previous, Binding), next_qualifier(Item, Previous, Qualifier),
    qualifier_on(Item, Role, Qualifier), entity_at(Entities, Role, Entity).

% A symmetric instance thus matches in any order.
matches(((Process, Arguments), Binding), Instance) :-
    read_up_to((Process, Arguments), Entities, Last, Binding), last_qualifier((Process, Arguments), Last),
    stands_for((Process, Entities), Instance).
