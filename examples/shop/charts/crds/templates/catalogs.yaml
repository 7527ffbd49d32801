apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: catalogs.shop.example.com
spec:
  group: shop.example.com
  scope: Namespaced
  names:
    kind: Catalog
    plural: catalogs
    singular: catalog
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [currency]
              properties:
                currency:
                  type: string
                  pattern: "^[A-Z]{3}$"
                departments:
                  type: array
                  items:
                    type: string
